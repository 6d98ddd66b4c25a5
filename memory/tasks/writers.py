"""Finds the task that wrote a revision or, for a synced edit without a session, the machine."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from memory.access.roles import Caller
from memory.ledger.models import Derivation, Provenance, Revision, Store
from memory.tasks.models import Task, TaskStep
from memory.tasks.steps import tasks_behind


class Writer(NamedTuple):
    task: Task | None
    machine: str = ""
    """Set only if the revision came from a machine, and is not tied to a session."""
    edited_at: str = ""
    """The time of that edit, as the machine stated it."""


def writers_of(store: Store, revisions: Collection[Revision], *, by: Caller) -> dict[int, Writer]:
    """Return the known writers by revision id. A revision whose task the caller may not see has none."""
    tasks = tasks_behind(store, {revision.data_version for revision in revisions}, by=by)
    steps = TaskStep.objects.filter(task__store=store, data_version=OuterRef("revision__data_version"))
    # The merge of a branch has the source of only the last of the edits that it combines.
    carried = Derivation.objects.filter(revision=OuterRef("revision"), kind=Derivation.Kind.CARRIED)
    synced = Provenance.objects.filter(revision__in=[revision.id for revision in revisions], source__has_key="machine")
    untied = synced.filter(~Exists(steps), ~Exists(carried)).exclude(source__has_key="conversation")
    return {r.id: Writer(tasks[r.data_version]) for r in revisions if r.data_version in tasks} | {
        key: Writer(None, source["machine"], source.get("edited_at", ""))
        for key, source in untied.values_list("revision", "source")
    }
