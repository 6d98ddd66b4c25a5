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


def _erase_queries(store: Store, memories: Collection[int], paths: Collection[str]) -> None:
    """Erase the queries with which trials found these paths, since a mixture's file may belong to no memory."""
    searches = TaskStep.objects.filter(task__trial__experiment__store=store, kind__in=[StepKind.SEARCH, StepKind.GREP])
    searches.filter(consumed__path__in=paths).update(query=FORGOTTEN)


def _erase_derived_data(store: Store) -> None:
    """Erase the commands of experiments about forgotten lines, which they may quote, and end abandoned trials."""
    about_forgotten = Q(lines__revision__erasure=Erasure.FORGOTTEN) | Q(proposal__changes__erased=True)
    Experiment.objects.filter(about_forgotten, store=store).exclude(command=FORGOTTEN).update(command=FORGOTTEN)
    running = Task.objects.filter(store=store, trial_state=TrialState.RUNNING)
    if (abandoned := running.filter(started_at__lt=timezone.now() - ABANDONED_AFTER)).exists():
        with transaction.atomic():
            lock_tasks(store.id)
            end_trial_tasks(abandoned)


declare(
    keeps=lambda store: Q(Exists(Line.objects.filter(revision=OuterRef("id")))),
    on_forget=_erase_queries,
    on_erased=_erase_derived_data,
    columns=[Columns(Experiment, "store", "command actor prefix read_prefixes write_prefixes")],
)
