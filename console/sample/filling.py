"""Fills the sample store with its history, sessions, a bisect and release candidates."""

from console.sample import release
from console.sample.calendar import days_ago
from console.sample.experiment import add_bisect
from console.sample.sessions import write_sessions
from console.sample.store import write_history
from memory.ledger.models import Store


def fill_sample(store: Store) -> None:
    write_history(store)
    with days_ago(store, 22):
        release.load_material(store)
    write_sessions(store)
    add_bisect(store)
    release.propose_examples(store)
