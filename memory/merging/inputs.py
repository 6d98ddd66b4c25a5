"""Builds the inputs of a merge: for each memory, the text that the writer saw and the text that it proposes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from memory.access.roles import Caller
from memory.core.errors import Conflict, Damaged, InvalidInput, NotFound
from memory.disk.directory import require_size
from memory.ledger.models import Ref, Revision
from memory.ledger.read.overlay import Entry, OverlayView
from memory.ledger.read.revisions import last_live
from memory.ledger.read.views import PRESENT, View, ViewRequest, open_view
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
    """The memory that the writer saw, or its id on the branch that it comes from. None if the writer created it."""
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


def paths_in(inputs: Iterable[MergeInput]) -> set[str]:
    return {path for change in inputs for path in (change.path, change.to)}


def require_valid_records(ref: Ref, inputs: Iterable[MergeInput]) -> None:
    """Check proposed texts against the schema now, so that their writer gets the error and not their reviewer."""
    edits = ((change.to, change.text) for change in inputs if change.text is not None and change.text != change.base)
    require_valid(rules_at(ref), ((path, read_document(text, ref.store.encodings).fields) for path, text in edits))


def inputs_from_requests(ref: Ref, writes: Sequence[ChangeRequest], *, by: Caller) -> dict[str, MergeInput]:
    """Return a dict from path to merge input, for those requests that have a src_version."""
    groups, inputs = defaultdict(list), dict[str, MergeInput]()
    for write in writes:
        if write.src_version is not None:
            groups[write.src_version].append(write)
    for version, group in groups.items():
        with open_view(ref, by, ViewRequest(version, include_legacy=True)) as view:
            # A future version would be read as the head, so the write would overwrite changes that it never saw.
            if version > max(view.head, versions.now()):
                raise InvalidInput("src_version {version} is in the future.", version=version)
            inputs |= inputs_in(OverlayView(view), group)
    return inputs


def inputs_in(overlay: OverlayView, writes: Sequence[ChangeRequest]) -> dict[str, MergeInput]:
    """Return a dict from path to merge input, for requests whose writer saw this view."""
    texts = overlay.live_texts([path for write in writes for path in write.paths])
    return {write.path: _input_of(write, texts, overlay.view) for write in writes}


def _input_of(write: ChangeRequest, texts: dict[str, tuple[Entry, bytes]], view: View) -> MergeInput:
    version = view.version
    entry, base = texts.get(write.path, (None, None))
    memory_id = entry.memory_id if entry else None
    if write.op == "put":
        text = write.text if write.patch is None else _patched(write.path, base or b"", write.patch, view)
        return MergeInput(write.path, write.path, memory_id, version, base, text, write.origin)
    if entry is None:
        raise NotFound("There is no memory at {path} at version {version}.", path=write.path, version=version)
    if write.op == "delete":
        return MergeInput(write.path, write.path, memory_id, version, base, None)
    if write.to in texts:
        raise Conflict("{path} can't be renamed to {to}, which exists.", path=write.path, to=write.to)
    return MergeInput(write.path, write.to, memory_id, version, base, base)


def inputs_between(
    before: Mapping[str, tuple[Entry, bytes]], after: Mapping[str, tuple[Entry, bytes]], version: int
) -> list[MergeInput]:
    """Return the merge inputs that turn the texts `before` into the texts `after`, sorted by path."""
    known = {entry.memory_id for entry, _ in before.values()}
    arrivals = {entry.memory_id: path for path, (entry, _) in after.items() if entry.memory_id and path not in before}
    inputs = []
    for path, (entry, base) in before.items():
        # A move stays a rename only if no other change uses either path, so that each path is named once.
        to = path if path in after else arrivals.get(entry.memory_id or 0, path)
        inputs.append(MergeInput(path, to, entry.memory_id, version, base, after[to][1] if to in after else None))
    for path in after.keys() - {change.to for change in inputs}:
        entry, text = after[path]
        memory_id = None if entry.memory_id in known else entry.memory_id
        inputs.append(MergeInput(path, path, memory_id, version, None, text))
    return sorted((c for c in inputs if c.renames or c.text != c.base), key=lambda change: change.path)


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


def with_sources(
    ref: Ref, writes: Sequence[ChangeRequest], *, by: Caller, task_view: OverlayView | None = None
) -> list[ChangeRequest]:
    """Resolve each `derived_from` path to the revision that the writer saw: at its src_version, in its task, or now."""
    resolved, written = list(writes), {write.to or write.path for write in writes if write.op != "delete"}
    by_version = defaultdict[int | None, dict[int, Origin]](dict)
    for index, write in enumerate(writes):
        if write.origin and write.origin.derived_from:
            by_version[write.src_version][index] = write.origin
    for version, origins in by_version.items():
        paths = {path for origin in origins.values() for path in origin.derived_from}
        if version is None and task_view:
            sources = _source_ids(task_view, paths)
        else:
            with open_view(ref, by, PRESENT if version is None else ViewRequest(version, include_legacy=True)) as view:
                sources = _source_ids(OverlayView(view), paths)
        if unknown := paths - sources.keys() - written:
            raise InvalidInput("derived_from names {path}, which is not in the writer's view.", path=min(unknown))
        for index, origin in origins.items():
            revisions = [key for path in origin.derived_from if (key := sources.get(path))]
            uncommitted = [path for path in origin.derived_from if not sources.get(path)]
            resolved[index] = replace(writes[index], origin=replace(origin, revisions=revisions, paths=uncommitted))
    return resolved


def _source_ids(overlay: OverlayView, paths: set[str]) -> dict[str, int | None]:
    """Return the id of the last live revision at each path, or None where a task's uncommitted text is there."""
    ids: dict[str, int | None] = {}
    for path, entry in overlay.at_paths(paths).items():
        live = last_live(overlay.view, entry) if isinstance(entry, Revision) and entry.deleted else entry
        ids[path] = live.id if isinstance(live, Revision) else None
    return ids
