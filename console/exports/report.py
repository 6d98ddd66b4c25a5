"""The report of what an agent knew, as JSON or CSV."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from django.http import FileResponse

from console.exports.files import attachment, csv_attachment, json_bytes, scratch_file
from memory.access.roles import Caller
from memory.history.knowledge_report import (
    KnownMemory,
    ReportQuery,
    audit_head,
    count_memories,
    note_report,
    skipped_files,
    whole_report,
)
from memory.ledger import coverage
from memory.ledger.authors import author_of
from memory.ledger.models import Ref, Revision
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.merging.batch_messages import message_in
from memory.text import versions

_COLUMNS = "record path data_version time until op actor source message sha256 line text note approved_by".split()  # noqa: SIM905


class ReportFormat(StrEnum):
    JSON = "json"
    CSV = "csv"


def report_response(
    ref: Ref, request: ViewRequest, query: ReportQuery, form: ReportFormat, *, by: Caller
) -> FileResponse:
    with open_view(ref, by, request) as view:
        summary = _summary(view, query, by)
        memories = (_memory(known, view) for known in whole_report(view, query))
        name = f"{ref.store.name}-{view.version}-report.{form}"
        if form == ReportFormat.CSV:
            response = csv_attachment(name, _COLUMNS, _csv_rows(summary, memories))
        else:
            response = _json_attachment(name, summary, memories)
    note_report(view, query, by=by)
    return response


def _summary(view: View, query: ReportQuery, by: Caller) -> dict[str, Any]:
    head = audit_head(view, by=by)
    return {
        "store": view.store.name,
        "phrase": query.phrase,
        "prefix": query.prefix,
        "token_prefix": str(view.visibility),
        "moment": versions.to_iso(view.moment),
        "data_version": view.version,
        "head": view.head,
        "made_at": versions.to_iso(versions.now()),
        "made_by": by.actor.name,
        "partial": view.partial,
        "searched": count_memories(view, query),
        "legacy_omitted": view.legacy_omitted(),
        "patterns": view.store.patterns,
        "excludes": [] if view.visibility.restricted else view.store.excludes,
        "skipped": [{"path": path, "detail": detail} for path, detail in skipped_files(view, query).items()],
        "audit_head": head and vars(head),
        "gaps": [
            {end: at and versions.to_iso(at) for end, at in gap._asdict().items()} for gap in coverage.gaps(view.store)
        ],
    }


def _memory(known: KnownMemory, view: View) -> dict[str, Any]:
    return {
        **_change(known.revision, view),
        "unreadable": known.unreadable or None,
        "unfollowed": known.unfollowed or None,
        "matches": [{"line": match.line, "text": match.text} for match in known.matches],
        "changes": [_change(change, view) | {"later": change.data_version > view.version} for change in known.changes],
    }


def _change(revision: Revision, view: View) -> dict[str, Any]:
    batch = revision.batch
    return {
        "path": revision.path,
        "data_version": revision.data_version,
        "time": versions.to_iso(revision.data_version),
        "op": revision.shown_op,
        "actor": author_of(revision).name,
        "approved_by": batch.approved_by or None,
        "source": batch.source,
        "message": message_in(view, batch),
        "sha256": revision.sha256,
    }


def _json_attachment(name: str, summary: dict[str, Any], memories: Iterator[dict[str, Any]]) -> FileResponse:
    """Write the JSON one memory at a time, because a prefix can cover the whole store."""
    file = scratch_file()
    file.write(json_bytes(summary).removesuffix(b"}") + b', "memories": [')
    file.writelines((b",\n" if number else b"\n") + json_bytes(memory) for number, memory in enumerate(memories))
    file.write(b"\n]}\n")
    return attachment(file, name, "application/json")


def _csv_rows(summary: dict[str, Any], memories: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for key, value in summary.items():
        if key != "gaps":
            yield {
                "record": "about",
                "note": key,
                "text": value if isinstance(value, str) else json_bytes(value).decode(),
            }
    yield from ({"record": "gap", "time": gap["since"], "until": gap["until"]} for gap in summary["gaps"])
    for memory in memories:
        yield memory | {"record": "memory", "note": memory["unreadable"] or memory["unfollowed"]}
        yield from (memory | match | {"record": "match"} for match in memory["matches"])
        yield from (
            change | {"record": "later change" if change["later"] else "change"} for change in memory["changes"]
        )
