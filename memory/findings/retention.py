"""What pruning and forgetting erase of findings. A finding keeps no revision from being pruned."""

from collections.abc import Collection

from django.db.models import Q

from memory.db.locks import LockSpace, LockTimeout, locked
from memory.db.retention import declare
from memory.findings.keys import drop_rejected_keys
from memory.findings.runner.cleaning import drop_erased
from memory.ledger.models import Alert, Store
from memory.text.phrases.redaction import FORGOTTEN

# A step of the checks over a file of several megabytes holds the lock for longer than one attempt waits for it.
_ATTEMPTS = 10


def _erase_reasons(store: Store, memories: Collection[int], paths: Collection[str]) -> None:
    """Erase the reasons for dismissing items about forgotten memories, since a reason may quote the text."""
    about = Q(memory__in=memories) | Q(other_memory__in=memories) | Q(revisions__memory__in=memories)
    Alert.items.filter(about, store=store).exclude(reason="").update(reason=FORGOTTEN)


def _erase_derived_data(store: Store) -> None:
    """Erase what the checks derived from erased texts, waiting for a running step if necessary."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            with locked(LockSpace.FINDINGS, store.id):
                drop_erased(store)
                drop_rejected_keys(store)
            return
        except LockTimeout:
            if not attempts_left:
                raise


declare(on_forget=_erase_reasons, on_erased=_erase_derived_data)
