"""One memory on one line: which of its revisions are bad, and which later ones still hold what those did."""

from dataclasses import dataclass, field

from memory.ledger.models import Revision
from memory.text.edits import split_lines
from memory.text.encoding import decode


@dataclass
class Tainted:
    chain: list[Revision]
    """Oldest first."""
    texts: dict[int, bytes] = field(default_factory=dict)
    """From just before its first bad revision on, where they can matter. Erased ones are lacking."""
    whole: bool = False
    bad: dict[int, Revision | None] = field(default_factory=dict)
    """The bad revisions' ids, each with the revision that it was derived from, or None for a root."""
    carriers: set[int] = field(default_factory=set)
    """The revisions whose text held something bad."""
    depth: int = 0
    without: dict[int, bytes | None] = field(default_factory=dict)
    """For a merge that joined bad edits with clean ones: its text without the bad. None if they overlap."""

    @property
    def head(self) -> Revision:
        return self.chain[-1]

    def before(self, revision: Revision) -> Revision | None:
        """None if the revision created it, or brought it back."""
        index = self.chain.index(revision)
        return self.chain[index - 1] if index and not self.chain[index - 1].deleted else None

    def text_before(self, revision: Revision) -> bytes | None:
        """What it would be without what is bad in it."""
        before = self.before(revision)
        return self.without.get(revision.id, self.texts.get(before.id) if before else None)

    def created(self, revision: Revision) -> bool:
        return not (revision.deleted or self.before(revision) or revision.id in self.without)

    def carrying(self, revision: Revision) -> list[Revision]:
        """A bad revision, and the later ones that still hold what it did."""
        later = self.chain[self.chain.index(revision) :]
        if self.whole or revision.deleted:
            return [] if revision.deleted else [r for r in later if not r.deleted]
        found, unbroken = [revision], self.created(revision)
        old, new = set[str]() if unbroken else _lines(self.text_before(revision)), _lines(self.texts.get(revision.id))
        for other in later[1:]:
            unbroken = unbroken and not other.deleted
            if not other.deleted and (unbroken or _holds_edit(old, new, _lines(self.texts.get(other.id)))):
                found.append(other)
        return found


def _lines(text: bytes | None) -> set[str] | None:
    if text is None:
        return None
    lines = (line.strip().removesuffix(",") for line in split_lines(decode(text).text))
    return {line for line in lines if any(map(str.isalnum, line))}


def _holds_edit(old: set[str] | None, new: set[str] | None, later: set[str] | None) -> bool:
    """A text that was erased can't be cleared."""
    if old is None or new is None or later is None:
        return True
    return bool((new - old) & later) if new - old else bool(old - new - later)
