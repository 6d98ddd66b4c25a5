"""What experiments keep from pruning, and what pruning and forgetting erase of them."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from memory.db.retention import Columns, declare
from memory.experiments.models import Experiment, Line
from memory.ledger.models import Erasure, Store
from memory.tasks.lifecycle import lock_tasks
from memory.tasks.mixtures import end_trial_tasks
from memory.tasks.models import ABANDONED_AFTER, StepKind, Task, TaskStep, TrialState
from memory.text.phrases.redaction import FORGOTTEN


def _erase_quotes(store: Store, memories: Collection[int], paths: Collection[str]) -> None:
    """Erase what may quote a text at these paths that belongs to no memory: a mixture's, or a proposal's."""
    Experiment.objects.filter(store=store, proposal__changes__to__in=paths).update(command=FORGOTTEN)
    searches = TaskStep.objects.filter(task__trial__experiment__store=store, kind__in=[StepKind.SEARCH, StepKind.GREP])
    searches.filter(consumed__path__in=paths).update(query=FORGOTTEN)


def _erase_derived_data(store: Store) -> None:
    """Erase the commands of experiments about forgotten lines, which they may quote, and end abandoned trials."""
    about_forgotten = Experiment.objects.filter(store=store, lines__revision__erasure=Erasure.FORGOTTEN)
    about_forgotten.exclude(command=FORGOTTEN).update(command=FORGOTTEN)
    running = Task.objects.filter(store=store, trial_state=TrialState.RUNNING)
    if (abandoned := running.filter(started_at__lt=timezone.now() - ABANDONED_AFTER)).exists():
        with transaction.atomic():
            lock_tasks(store.id)
            end_trial_tasks(abandoned)


declare(
    keeps=lambda store: Q(Exists(Line.objects.filter(revision=OuterRef("id")))),
    on_forget=_erase_quotes,
    on_erased=_erase_derived_data,
    columns=[Columns(Experiment, "store", "command actor prefix read_prefixes write_prefixes")],
)
