"""Removes a writer's lines from a merged text by their authors, for when the branch's own texts are gone."""

from collections.abc import Collection, Sequence

from memory.ledger.authors import author_of
from memory.ledger.models import LineAuthor, Revision
from memory.ledger.read.content import readable_texts
from memory.text.diff.edits import split_lines
from memory.text.diff.line_matching import LineChanges
from memory.text.encoding import is_utf8
from memory.text.merge.lines import newline_of
from memory.text.merge.undo import Undone


def without_bad_authors(
    before: Revision | None, merge: Revision, parts: Sequence[Revision], bad: Collection[int]
) -> Undone | None:
    """Return a merge's text without the lines by the authors of its bad parts, or None if those can't be identified.

    The result is approximate: nothing records who removed a line, or whose line another writer reworded.
    """
    bad_authors = {author_of(part).name for part in parts if part.id in bad}
    clean_authors = {author_of(part).name for part in parts if part.id not in bad}
    rows = list(LineAuthor.objects.filter(revision=merge))
    if not rows or bad_authors & clean_authors:
        return None
    texts = readable_texts(filter(None, [before, merge]))
    old, new = texts.get(before.id) if before else b"", texts.get(merge.id)
    if old is None or new is None or not (is_utf8(old) and is_utf8(new)):
        return None
    changes, lines = LineChanges.between(old.decode(), new.decode()), split_lines(new.decode())
    reworded = changes.reworded(changes.kept())
    bad_lines = [number - 1 for row in rows if row.name in bad_authors for number in row.lines if number <= len(lines)]
    for index in bad_lines:
        earlier = changes.removed[reworded[index]] if index in reworded else ""
        lacks_its_end = earlier and not earlier.endswith("\n") and index < len(lines) - 1
        lines[index] = earlier + newline_of(new.decode()) if lacks_its_end else earlier
    text = "".join(lines)
    text = text if new.endswith(b"\n") else text.removesuffix(newline_of(text))
    return Undone(text, overlaps=[], removes_moved_lines=False, keeps_copies=False, approximate=True)
