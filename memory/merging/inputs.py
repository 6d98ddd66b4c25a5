"""Builds the inputs of a merge: for each memory, the text that the writer saw and the text that it proposes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from memory.access.roles import Caller
from memory.core.errors import Conflict, Damaged, InvalidInput, NotFound
from memory.disk.directory import require_size
from memory.ledger.models import Ref
from memory.ledger.read.overlay import Entry, OverlayView
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.ledger.schemas import require_valid, rules_at
from memory.ledger.write.provenance import Origin
from memory.ledger.write.requests import ChangeRequest
from memory.text import versions
from memory.text.diff.patches import apply_patch
from memory.text.encoding import decode
from memory.text.format.fields import read_document


@dataclass(frozen=True)
class MergeInput:
    """A writer's side of the merge of one memory."""

    path: str
    to: str
    memory_id: int | None
    """The memory that the writer saw, unless its own task created it. For a create, its id on another branch."""
    src_version: int
    base: bytes | None
    """The text that the writer saw, or None if it saw no memory there."""
    text: bytes | None
    """The proposed text, or None for a delete."""
    origin: Origin | None = None
    base_lost: bool = False
    """Whether the writer saw a text that has been erased since."""

    @property
    def renames(self) -> bool:
        return self.to != self.path

    @property
    def op(self) -> Literal["put", "delete", "rename"]:
        return "delete" if self.text is None else "rename" if self.renames else "put"


def require_fitting(ref: Ref, candidates: Iterable[MergeInput]) -> None:
    """Check proposed texts against the schema now, so that their writer gets the error and not their reviewer."""
    changed = (
        (c.to, read_document(c.text, ref.store.encodings).fields)
        for c in candidates
        if c.text is not None and c.text != c.base
    )
    require_valid(rules_at(ref), changed)


def inputs_from_requests(ref: Ref, writes: Sequence[ChangeRequest], *, by: Caller) -> dict[str, MergeInput]:
    """Return the merge inputs, by path, of those requests that have a src_version."""
    groups, candidates = defaultdict(list), dict[str, MergeInput]()
    for write in writes:
        if write.src_version is not None:
            groups[write.src_version].append(write)
    for version, group in groups.items():
        with open_view(ref, by, ViewRequest(version, include_legacy=True)) as view:
            # Taken for the head, it would let the write overwrite whatever it has not seen.
            if version > max(view.head, versions.now()):
                raise InvalidInput("src_version {version} lies in the future.", version=version)
            candidates |= inputs_in(OverlayView(view), group)
    return candidates


def inputs_in(sight: OverlayView, writes: Sequence[ChangeRequest]) -> dict[str, MergeInput]:
    """Return the merge inputs, by path, of requests whose writer saw this view."""
    seen = sight.live_texts([path for write in writes for path in write.paths])
    return {write.path: _candidate(write, seen, sight.view) for write in writes}


def _candidate(write: ChangeRequest, seen: dict[str, tuple[Entry, bytes]], view: View) -> MergeInput:
    version = view.version
    holder, base = seen.get(write.path, (None, None))
    memory_id = holder.memory_id if holder else None
    if write.op == "put":
        text = write.text if write.patch is None else _patched(write.path, base or b"", write.patch, view)
        return MergeInput(write.path, write.path, memory_id, version, base, text, write.origin)
    if holder is None:
        raise NotFound("There is no memory at {path} at version {version}.", path=write.path, version=version)
    if write.op == "delete":
        return MergeInput(write.path, write.path, memory_id, version, base, None)
    if write.to in seen:
        raise Conflict("{path} can't be renamed to {to}, which exists.", path=write.path, to=write.to)
    return MergeInput(write.path, write.to, memory_id, version, base, base)


def inputs_between(
    before: Mapping[str, tuple[Entry, bytes]], after: Mapping[str, tuple[Entry, bytes]], version: int
) -> list[MergeInput]:
    """Return the merge inputs that turn the texts `before` into the texts `after`, sorted by path."""
    known = {seen.memory_id for seen, _ in before.values()}
    arrivals = {seen.memory_id: path for path, (seen, _) in after.items() if seen.memory_id and path not in before}
    candidates = []
    for path, (seen, base) in before.items():
        # Only a move between two otherwise idle paths stays a rename, so that each path is named once.
        to = path if path in after else arrivals.get(seen.memory_id or 0, path)
        candidates.append(MergeInput(path, to, seen.memory_id, version, base, after[to][1] if to in after else None))
    for path in after.keys() - {candidate.to for candidate in candidates}:
        seen, text = after[path]
        candidates.append(
            MergeInput(path, path, None if seen.memory_id in known else seen.memory_id, version, None, text)
        )
    return sorted((c for c in candidates if c.renames or c.text != c.base), key=lambda candidate: candidate.path)


def _patched(path: str, base: bytes, patch: str, view: View) -> bytes:
    try:
        text = apply_patch(decode(base, view.store.encodings).text, patch).encode()
    except (Damaged, UnicodeEncodeError) as error:
        raise InvalidInput(
            "The patch for {path} does not apply exactly to its text at version {version}. Offsets count code points.",
            path=path,
            version=view.version,
        ) from error
    require_size(path, text)
    return text
