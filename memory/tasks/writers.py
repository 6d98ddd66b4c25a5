"""Finds the task that wrote a revision or a line or, for a synced edit without a session, the machine."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from memory.access.roles import Caller
from memory.core.errors import PastviewError
from memory.history.blame import BlamedLines, blame
from memory.history.line_origins import line_key
from memory.ledger.authors import CARRYING_ACTIONS, parts_of
from memory.ledger.models import Derivation, Provenance, Revision, Store
from memory.ledger.read.views import View, whole_view
from memory.tasks.models import Task, TaskStep
from memory.tasks.steps import tasks_behind


class Writer(NamedTuple):
    task: Task | None
    version: int
    """The batch that it wrote. For a line that a merge brought in, that batch is on another branch."""
    machine: str = ""
    """Set only if the revision came from a machine, and is not tied to a session."""
    edited_at: str = ""
    """The time of that edit, as the machine stated it."""


def writers_of(store: Store, revisions: Collection[Revision], *, by: Caller) -> dict[int, Writer]:
    """Return the known writers by revision id. A revision whose task the caller may not see has none."""
    versions = {revision.id: revision.data_version for revision in revisions}
    tasks = tasks_behind(store, set(versions.values()), by=by)
    steps = TaskStep.objects.filter(task__store=store, data_version=OuterRef("revision__data_version"))
    # The merge of a branch has the source of only the last of the edits that it combines.
    carried = Derivation.objects.filter(revision=OuterRef("revision"), kind=Derivation.Kind.CARRIED)
    synced = Provenance.objects.filter(revision__in=versions, source__has_key="machine")
    without_session = synced.filter(~Exists(steps), ~Exists(carried)).exclude(source__has_key="conversation")
    return {key: Writer(tasks[version], version) for key, version in versions.items() if version in tasks} | {
        key: Writer(None, versions[key], source["machine"], source.get("edited_at", ""))
        for key, source in without_session.values_list("revision", "source")
    }


def blame_with_writers(view: View, blamed: Revision, *, by: Caller) -> list[tuple[BlamedLines, Writer | None]]:
    """Return `blame`'s runs with their writers. A run from a branch's merge is split where its writer changes."""
    runs = blame(view, blamed)
    revisions = {run.revision for run in runs}
    parts = parts_of([revision.id for revision in revisions if revision.batch.action in CARRYING_ACTIONS])
    writers = writers_of(view.store, revisions.union(*parts.values()), by=by)
    merged = {key: _line_writers(view, its_parts, writers) for key, its_parts in parts.items()}
    result = []
    for run in runs:
        if (by_line := merged.get(run.revision.id)) is None:
            result.append((run, None if run.typed_in_review else writers.get(run.revision.id)))
            continue
        start = 0
        for writer, group in groupby(map(by_line.get, map(line_key, run.lines))):
            end = start + len(list(group))
            result.append((replace(run, first_line=run.first_line + start, lines=run.lines[start:end]), writer))
            start = end
    return result


def _line_writers(view: View, parts: Sequence[Revision], writers: Mapping[int, Writer]) -> dict[str, Writer | None]:
    """Return the writer of each line that a branch's revisions added, by `line_key`, where that is certain."""
    candidates, added_by = defaultdict[str, set[Writer | None]](set), {part.id for part in parts}
    if not added_by.isdisjoint(writers):
        source = replace(whole_view(view.store.ref(parts[-1].branch)), visibility=view.visibility)
        with suppress(PastviewError):
            for run in blame(source, parts[-1]):
                is_certain = not (run.or_earlier or run.approximate or run.typed_in_review)
                for line in run.lines if run.revision.id in added_by else ():
                    candidates[line_key(line)].add(writers.get(run.revision.id) if is_certain else None)
    return {key: possible.pop() for key, possible in candidates.items() if len(possible) == 1}
