"""The audit log as CSV or JSON Lines."""

from enum import StrEnum
from typing import Any

from django.http import FileResponse

from console.exports.files import attachment, csv_attachment, json_bytes, scratch_file
from memory.access.audit_log import ALL_CHAINS, AuditFilter, export_log, facts_of, paths_of
from memory.access.models import AuditEntry
from memory.access.roles import Caller
from memory.ledger.models import Store

_COLUMNS = "chain sequence at action actor actor_name source data_version paths message details hash".split()  # noqa: SIM905


class LogFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def entry_record(entry: AuditEntry) -> dict[str, Any]:
    """Return an audit entry with everything that is needed to recompute its hash."""
    facts = facts_of(entry)
    return {
        "chain": entry.chain,
        "sequence": entry.sequence,
        "at": entry.at.isoformat(timespec="microseconds"),
        "action": entry.action,
        "actor": entry.actor,
        "source": entry.source,
        "data_version": entry.data_version,
        "details": facts,
        "salt": None if facts is None else entry.detail.salt,
        "detail_digest": entry.detail_digest,
        "hash": entry.hash,
    }


def log_response(store: Store | None, wanted: AuditFilter, form: LogFormat, *, by: Caller) -> FileResponse:
    """Return a store's audit log as a download or, with no store, the logs of the server and of every store."""
    records = map(entry_record, export_log(store.id if store else ALL_CHAINS, wanted, by=by))
    # The file's name says if it is only a part of the log, so that nobody takes it for the whole.
    as_of = "" if wanted.as_of is None else f"-as-of-{wanted.as_of}"
    filtered = "" if wanted == AuditFilter(as_of=wanted.as_of) else "-filtered"
    name = f"{store.name if store else 'server'}-audit{as_of}{filtered}.{form}"
    if form == LogFormat.CSV:
        return csv_attachment(name, _COLUMNS, map(_csv_row, records))
    file = scratch_file()
    file.writelines(json_bytes(record) + b"\n" for record in records)
    return attachment(file, name, "application/jsonl")


def _csv_row(record: dict[str, Any]) -> dict[str, Any]:
    facts = record["details"] or {}
    paths = paths_of(facts)
    facts = {key: value for key, value in facts.items() if key not in ("changes", "paths", "path")}
    named = {key: facts.pop(key, "") for key in ("actor_name", "message")}
    return record | named | {"paths": "\n".join(paths), "details": json_bytes(facts).decode() if facts else ""}
