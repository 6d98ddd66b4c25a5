"""Turning the history in existing blocks into the ledger's past, under its original versions."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from uuid import UUID

from memory.core.errors import Damaged, PastviewError
from memory.ledger.models import Before, Memory, Revision, Store
from memory.ledger.write.staging import FileObservation, RevisionRows, StagedRevision, build_rows, keys_to_json
from memory.text import versions
from memory.text.format.file_history import FileVersion, file_versions
from memory.text.format.history_block import Block, Op
from memory.text.format.memory_file import MemoryFile
from memory.text.paths import check_path

versions.DAY_MS = 86_400_000


class _Claim(NamedTuple):
    start: int
    end: int
    file: str


@dataclass
class ImportedHistory:
    """What one file's block yields."""

    memory: Memory
    drafts: list[RevisionRows] = field(default_factory=list)
    """Oldest first, with their versions and ranges set."""
    text: bytes = b""
    before: Before = Before.UNSEEN
    problem: str = ""


class Importer:
    """Give it the files in path order: where two claim one id or one former path, the first keeps it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._horizon = versions.now() + versions.DAY_MS
        self._ids: dict[UUID, str] = {}
        self._claims: dict[str, list[_Claim]] = defaultdict(list)

    def read(self, path: str, file: MemoryFile, block: Block) -> ImportedHistory:
        past = ImportedHistory(Memory(store=self._store, unknown_keys=keys_to_json(block.unknown_keys)))
        if block.memory_id:
            if (first := self._ids.setdefault(block.memory_id, path)) != path:
                return replace(past, problem=f"It has the same id as {first}, so its history starts at the scan.")
            past.memory.uid = block.memory_id
        if max(block.versions) > self._horizon:
            return replace(past, problem="Its version is more than a day in the future, so it starts at the scan.")
        found: list[FileVersion] = []
        try:
            for version in file_versions(file):
                found.append(version)
        except Damaged as error:
            reach = f"before version {found[-1].data_version} " if found else ""
            past.problem = f"The history in its block {reach}can't be rebuilt. {error}"
        if past.problem or block.truncated:
            past.before = Before.DROPPED
        elif block.entries and not found[-1].legacy:
            past.before = Before.NOTHING
        if found:
            if problem := self._build(past, path, found):
                return replace(past, drafts=[], before=Before.UNSEEN, problem=problem)
            past.text = found[0].text
        return past

    def _build(self, past: ImportedHistory, path: str, found: list[FileVersion]) -> str:
        paths = [path]
        for version in found[:-1]:
            paths.append(version.former_path or paths[-1])
        base: Revision | None = None
        base_text = b""
        for version, held in zip(reversed(found), reversed(paths), strict=True):
            observation = FileObservation(
                legacy=version.legacy, before=Before.NOTHING if base else past.before, entry_keys=version.unknown_keys
            )
            try:
                step = StagedRevision(
                    base, base_text, check_path(held), version.text, version.op == Op.DELETE, observation
                )
            except PastviewError as error:
                return f"Its history names an invalid path, so it starts at the scan. {error}"
            item = build_rows(step, self._store.main, new_memory=past.memory)
            item.revision.data_version = version.data_version
            if base is None and version.op == Op.UPDATE:
                item.revision.op, item.revision.lines_added = Op.UPDATE, 0
            if past.drafts:
                supersede(past.drafts[-1], item)
            past.drafts.append(item)
            base, base_text = item.revision, version.text
        return self._claim_paths(path, [item.revision for item in past.drafts])

    def _claim_paths(self, file: str, revisions: list[Revision]) -> str:
        # A deleted memory gives its path up to whoever came next; see `free_deleted_paths`.
        claims: list[tuple[str, _Claim]] = []
        for revision in revisions:
            if revision.deleted:
                continue
            start = revision.data_version
            if claims and claims[-1][0] == revision.path and claims[-1][1].end == start:
                start = claims.pop()[1].start
            claims.append((revision.path, _Claim(start, revision.valid_until, file)))
        for path, claim in claims:
            for other in self._claims.get(path, []):
                if claim.start < other.end and other.start < claim.end:
                    return f"Its history claims {path} while that of {other.file} does, so it starts at the scan."
        for path, claim in claims:
            self._claims[path].append(claim)
        return ""


def supersede(older: RevisionRows, newer: RevisionRows) -> None:
    older.revision.valid_until = older.revision.path_until = newer.revision.data_version
    if newer.continues_segment:
        older.payload.full_text = None
