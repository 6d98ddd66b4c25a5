"""Imports the history in files' existing history blocks as revisions, with their original versions."""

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


class _Claim(NamedTuple):
    """A range of versions in which the history of `file` says that its memory had some path."""

    start: int
    end: int
    file: str


@dataclass
class ImportedHistory:
    """The revisions that one file's history block gives, or the `problem` that kept them from being imported."""

    memory: Memory
    rows: list[RevisionRows] = field(default_factory=list)
    """The rows of the revisions, oldest first, with their versions and ranges set."""
    text: bytes = b""
    before: Before = Before.UNSEEN
    problem: str = ""


class Importer:
    """Reads the history blocks of a store's files, in path order. If two claim one id or path, the first wins."""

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
        history: list[FileVersion] = []
        try:
            for version in file_versions(file):
                history.append(version)
        except Damaged as error:
            reach = f"before version {history[-1].data_version} " if history else ""
            past.problem = f"The history in its block {reach}can't be rebuilt. {error}"
        if past.problem or block.truncated:
            past.before = Before.DROPPED
        elif block.entries and not history[-1].legacy:
            past.before = Before.NOTHING
        if history:
            if problem := self._build(past, path, history):
                return replace(past, rows=[], before=Before.UNSEEN, problem=problem)
            past.text = history[0].text
        return past

    def _build(self, past: ImportedHistory, path: str, history: list[FileVersion]) -> str:
        """Build the rows of `past` from the file's versions, newest first. Return a problem, or "" if there is none."""
        paths = [path]
        for version in history[:-1]:
            paths.append(version.former_path or paths[-1])
        base: Revision | None = None
        base_text = b""
        for version, path_then in zip(reversed(history), reversed(paths), strict=True):
            observation = FileObservation(
                legacy=version.legacy, before=Before.NOTHING if base else past.before, entry_keys=version.unknown_keys
            )
            try:
                check_path(path_then)
            except PastviewError as error:
                return f"Its history names an invalid path, so it starts at the scan. {error}"
            staged = StagedRevision(base, base_text, path_then, version.text, version.op == Op.DELETE, observation)
            rows = build_rows(staged, self._store.main, new_memory=past.memory)
            rows.revision.data_version = version.data_version
            if base is None and version.op == Op.UPDATE:
                rows.revision.op, rows.revision.lines_added = Op.UPDATE, 0
            if past.rows:
                supersede(past.rows[-1], rows)
            past.rows.append(rows)
            base, base_text = rows.revision, version.text
        return self._claim_paths(path, [rows.revision for rows in past.rows])

    def _claim_paths(self, file: str, revisions: list[Revision]) -> str:
        """Reserve the paths that the revisions had. Return a problem if another file's history had one then."""
        # A deleted revision claims nothing, because the next memory may take its path. See `free_deleted_paths`.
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
    """End the older revision's ranges where the newer one starts, and drop its full text if they share a segment."""
    older.revision.valid_until = older.revision.path_until = newer.revision.data_version
    if newer.continues_segment:
        older.payload.full_text = None
