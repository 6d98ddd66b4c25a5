"""Turns the lines that a caller names into references to the ledger, and reads their texts back."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from memory.access.roles import Caller
from memory.core.errors import InvalidInput, NotFound
from memory.experiments.models import Change, Experiment, Line
from memory.ledger.authors import CARRYING_ACTIONS
from memory.ledger.models import Revision
from memory.ledger.read.content import iter_texts, live_text, readable_texts
from memory.ledger.read.revisions import find_memory, latest_in
from memory.ledger.read.views import View
from memory.tasks.writers import Writer, blame_with_writers, writers_of
from memory.text.diff.edits import find_edits, split_lines
from memory.text.encoding import decode

BYTE_ORDER_MARK = "\ufeff"


class Cause(NamedTuple):
    path: str
    text: str
    change: Change


class ReadLine(NamedTuple):
    """A `Line`, together with the text that was read from the ledger for it."""

    line: Line
    context: list[str] | None
    """All lines of the text that has it, or None if that text was erased."""

    @property
    def text(self) -> str | None:
        """None for a whole memory, or if the text was erased."""
        return self.context[self.line.number - 1] if self.context and self.line.number else None


def _without_mark(line: str) -> str:
    """Return a line without the byte order mark that a first line can have."""
    return line.removeprefix(BYTE_ORDER_MARK)


def lines_of(text: bytes, encodings: Sequence[str]) -> list[str]:
    """Return a text's lines without their endings."""
    lines = split_lines(decode(text, encodings).text)
    return [_without_mark(line).removesuffix("\n").removesuffix("\r") for line in lines]


def read_lines(experiment: Experiment) -> list[ReadLine]:
    """Return a bisect's causes, or an ablation's line or memory, with their texts."""
    lines = list(experiment.lines.select_related("revision", "changed_in__batch").order_by("id"))
    texts = readable_texts({line.revision for line in lines if line.number})
    contexts = {key: lines_of(text, experiment.store.encodings) for key, text in texts.items()}
    return [ReadLine(line, contexts.get(line.revision_id)) for line in lines]


def writers_of_lines(view: View, lines: Sequence[Line], *, by: Caller) -> list[Writer | None]:
    """Return the task, the session or the machine that added or removed each line, where that is known."""
    writers = writers_of(view.store, {line.changed_in for line in lines if line.changed_in}, by=by)
    blamed = cache(lambda revision: blame_with_writers(view, revision, by=by))

    def writer_of(line: Line) -> Writer | None:
        merged = line.changed_in and line.changed_in.batch.action in CARRYING_ACTIONS
        if merged and line.change == Change.ADDED and line.number and not line.revision.erasure:
            # Only blame follows a line to the branch on which it was written.
            return [writer for run, writer in blamed(line.revision) for _ in run.lines][line.number - 1]
        return writers.get(line.changed_in_id or 0)

    return list(map(writer_of, lines))


def find_subject(view: View, path: str, text: str | None) -> Line:
    """Return an unsaved reference to the memory at `path` or, with `text`, to the first such line in it."""
    line = Line(change=Change.ADDED, revision=find_memory(view, path))
    if text is not None:
        lines, text = lines_of(live_text(line.revision), view.store.encodings), _without_mark(text)
        if text not in lines:
            raise InvalidInput("{path} has no such line at version {version}.", path=path, version=view.version)
        line.number = lines.index(text) + 1
        line.changed_in = _last_changes(view, line.revision, [text], Change.ADDED, since=-1).get(text)
    return line


def find_causes(good: View, bad: View, causes: Sequence[Cause]) -> list[Line]:
    """Return an unsaved reference to each cause: in the bad view for an added line, in the good for a removed one."""
    groups = defaultdict[tuple[str, Change], list[str]](list)
    for path, text, change in causes:
        groups[path, change].append(_without_mark(text))
    found = {key: iter(_find_in_memory(good, bad, *key, texts)) for key, texts in groups.items()}
    return [next(found[cause.path, cause.change]) for cause in causes]


def _find_in_memory(good: View, bad: View, path: str, change: Change, texts: list[str]) -> Iterable[Line]:
    """Yield an unsaved `Line` for each of the texts, which were all added to one memory, or all removed from it."""
    having, lacking = (bad, good) if change == Change.ADDED else (good, bad)
    revision, encodings = _at_path(having, lacking, path), good.store.encodings
    lines = lines_of(live_text(revision), encodings)
    counterpart = latest_in(lacking, [revision.memory_id]).get(revision.memory_id)
    others = lines_of(live_text(counterpart), encodings)
    changed = _changed_indexes(others, lines)
    # Of equal lines, those that the diff marks as changed are taken first.
    numbers = defaultdict[str, list[int]](list)
    for index in sorted(range(len(lines)), key=changed.__contains__):
        numbers[lines[index]].append(index + 1)
    copies, other_copies = Counter(lines), Counter(others)
    was_renamed = counterpart is not None and counterpart.path != revision.path
    moved = {text for text in texts if copies[text] <= other_copies[text] and (was_renamed or text in copies)}
    changed_in = _last_changes(bad, revision, texts, change, since=good.version, moved=moved)
    for text in texts:
        # The cause can be an empty file, which has no line.
        if not numbers[text] and (text or lines):
            raise InvalidInput("{path} has no such line at version {version}.", path=path, version=having.version)
        yield Line(
            change=change,
            revision=revision,
            number=numbers[text].pop() if lines else None,
            good_copies=(other_copies if change == Change.ADDED else copies)[text],
            only_moved=text in moved,
            changed_in=changed_in.get(text),
        )


def _at_path(view: View, other: View, path: str) -> Revision:
    """Return the view's revision of the memory at `path`, which may be the path that it has in the other view."""
    try:
        return find_memory(view, path)
    except NotFound:
        memory_id = find_memory(other, path).memory_id
        if revision := latest_in(view, [memory_id]).get(memory_id):
            return revision
        raise


def _changed_indexes(old: Sequence[str], new: Sequence[str]) -> set[int]:
    """Return the indexes of the lines in `new` that a diff marks as added."""
    return {index for edit in find_edits(old, new) for index in range(edit.new_start, edit.new_end)}


def _last_changes(
    view: View, revision: Revision, texts: list[str], change: Change, since: int, moved: Collection[str] = ()
) -> dict[str, Revision]:
    """Return, for each text, the memory's last revision after `since` that added or removed such a line.

    A line that was there all along gets the memory's last rename or, if it is in `moved` and that came later, the
    revision that changed its place. A text is left out if an erased revision hides the answer.
    """
    history = view.revisions().filter(memory=revision.memory_id, valid_until__gt=since).order_by("-data_version")
    sign, waiting = 1 if change == Change.ADDED else -1, set(texts)
    found, last_moves = dict[str, Revision](), dict[str, Revision]()
    newer, newer_lines, newer_counts = None, list[str](), Counter[str]()
    for older, text in iter_texts(history.iterator()):
        if not waiting or text is None or (newer and older.valid_until != newer.data_version):
            return found
        lines = [] if older.deleted else lines_of(text, view.store.encodings)
        counts = Counter(lines)
        if newer:
            found |= {line: newer for line in waiting if sign * (newer_counts[line] - counts[line]) > 0}
            waiting -= found.keys()
            if newer.path != older.path:
                last_moves = dict.fromkeys(waiting, newer) | last_moves
            elif unexplained := waiting.intersection(moved) - last_moves.keys():
                changed = {newer_lines[index] for index in _changed_indexes(lines, newer_lines)}
                last_moves |= dict.fromkeys(unexplained & changed, newer)
        newer, newer_lines, newer_counts = older, lines, counts
    if newer and newer.data_version > since and not (newer.before or newer.former_path):
        # The oldest revision created the memory, and so added the lines that are still waiting.
        return found | dict.fromkeys(waiting, newer)
    return last_moves | found
