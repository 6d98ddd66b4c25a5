"""Finds who wrote or removed each line that changed in a period."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

from memory.access.audit import Action
from memory.access.roles import Caller
from memory.core.errors import PastviewError
from memory.core.limits import MIB
from memory.digest.files import NOBODY, Credit, RevisionPair, decoded, is_present
from memory.digest.lines import LineChange, statement_key
from memory.history.line_origins import RESTORING_ACTIONS
from memory.ledger.authors import CARRYING_ACTIONS, author_of, parts_of, proposed_texts
from memory.ledger.models import Revision
from memory.ledger.read.content import iter_texts
from memory.ledger.read.views import View
from memory.tasks.steps import tasks_behind
from memory.tasks.writers import blame_with_writers

_MOST_REVISIONS, _MOST_BYTES, _MOST_BLAMES = 3000, 32 * MIB, 30


def credit_lines(view: View, histories: Sequence[tuple[RevisionPair, list[Revision]]], *, by: Caller) -> None:
    """Set the `credits` of each pair, given the revisions after its older side, oldest first.

    Only a memory with several writers needs its texts in between to be read.
    """
    writers = _Writers(view, [revision for _, history in histories for revision in history], by)
    shared, blames = [], 0
    for pair, history in histories:
        lines, candidates = pair.changes.lines() if pair.changes else [], writers.of_all(history)
        if len(candidates) > 1 and lines:
            shared.append((pair, history, lines))
        else:
            pair.credits = dict.fromkeys(lines, _shared_credit(candidates))
    texts = _history_texts(view, [history for _, history, _ in shared])
    for pair, history, lines in shared:
        pair.credits = _credit_by_history(view, pair, lines, history, texts, writers)
        if pair.new and blames < _MOST_BLAMES and any(len(writers.of(revision)) > 1 for revision in history):
            blames += 1
            _credit_by_blame(view, pair, pair.new, history, by)


class _Writers:
    """The authors and the tasks of some revisions, and of the edits that the merges among them brought in."""

    def __init__(self, view: View, revisions: list[Revision], by: Caller) -> None:
        merges = [revision.id for revision in revisions if revision.batch.action in CARRYING_ACTIONS]
        self._parts, self._resolved = parts_of(merges), set(proposed_texts(merges))
        versions = {revision.data_version for group in (revisions, *self._parts.values()) for revision in group}
        self._tasks = tasks_behind(view.store, versions, by=by) if versions else {}

    def of(self, revision: Revision) -> set[Credit]:
        """Return who may have written a revision's lines. A redaction only takes words out of what others wrote."""
        if revision.batch.action == Action.REDACT:
            return set()
        written = self._parts.get(revision.id, [revision])
        writers = {Credit(*author_of(part)[:2], self._tasks.get(part.data_version)) for part in written}
        # A reviewer who resolved a conflict may have typed some of the lines.
        reviewer = Credit(revision.batch.actor, revision.batch.actor_kind)
        return writers | {reviewer} if revision.id in self._resolved else writers

    def of_all(self, revisions: Sequence[Revision]) -> set[Credit]:
        return set().union(*map(self.of, revisions))


def _shared_credit(candidates: set[Credit]) -> Credit:
    """Return what all possible writers of a line have in common: the actor and the task, the actor, or nothing."""
    if len(candidates) > 1:
        candidates = {credit._replace(task=None) for credit in candidates}
    return next(iter(candidates)) if len(candidates) == 1 else NOBODY


def _history_texts(view: View, histories: list[list[Revision]]) -> dict[int, bytes]:
    """Return the revisions' texts by id. If there are too many, the oldest of the longest histories are left out."""
    wanted: list[Revision] = []
    size = 0
    for done, history in enumerate(sorted(histories, key=len)):
        waiting = len(histories) - done
        most_bytes, most = (_MOST_BYTES - size) // waiting, (_MOST_REVISIONS - len(wanted)) // waiting
        count = min(most, most_bytes // max(1, *(revision.size for revision in history)))
        newest = [revision for revision in history[::-1][: max(count, 0)] if is_present(view, revision)]
        wanted += newest
        size += sum(revision.size for revision in newest)
    return {revision.id: text for revision, text in iter_texts(iter(wanted)) if text is not None}


def _credit_by_history(
    view: View,
    pair: RevisionPair,
    lines: list[LineChange],
    history: list[Revision],
    texts: Mapping[int, bytes],
    writers: _Writers,
) -> dict[LineChange, Credit]:
    """Credit each line to the writer of the last revision that added it or, for a removed line, that removed it."""
    gained, lost = ({line.statement.key for line in lines if bool(line.new) == side} for side in (True, False))
    key_of, adders, removers = cache(statement_key), dict[str, Credit](), dict[str, Credit]()
    watched, candidates = gained | lost, set[Credit]()
    present = watched.intersection(map(key_of, pair.changes.old.lines)) if pair.changes else set()
    for revision in history:
        candidates |= writers.of(revision)
        if not is_present(view, revision):
            text_lines = []
        elif revision == pair.new and pair.changes:
            text_lines = pair.changes.new.lines
        elif revision.id in texts:
            text_lines = decoded(view, texts[revision.id]).split("\n")
        else:
            continue
        current, credit = watched.intersection(map(key_of, text_lines)), _shared_credit(candidates)
        # A line that an undo brings back keeps its writer, as in blame.
        restored = adders.keys() if revision.batch.action in RESTORING_ACTIONS else set()
        adders |= dict.fromkeys(current - present - restored, credit)
        removers |= dict.fromkeys(present - current, credit)
        present, candidates = current, set()
    # A line that no revision added or removed is a further copy of one that the text had all along.
    anyone = _shared_credit(writers.of_all(history))
    return {line: (adders if line.new else removers).get(line.statement.key, anyone) for line in lines}


def _credit_by_blame(view: View, pair: RevisionPair, new: Revision, history: list[Revision], by: Caller) -> None:
    """Correct the credits of the lines that a merge brought in."""
    merges = {revision.id for revision in history if revision.batch.action in CARRYING_ACTIONS}
    by_number = {line.new.number: line for line in pair.credits if line.new}
    with suppress(PastviewError):
        for run, writer in blame_with_writers(view, new, by=by):
            if run.revision.id in merges and not run.or_earlier:
                for number in by_number.keys() & range(run.first_line, run.first_line + len(run.lines)):
                    pair.credits[by_number[number]] = Credit(*run.author[:2], writer.task if writer else None)
