"""Tries the transform, the release and the rollback on the records that the parent schema wrote in a replay."""

import time
from collections import defaultdict
from collections.abc import Callable

from memory.access.roles import PASTVIEW
from memory.ledger.read.views import View, open_view
from memory.records.record import Record
from memory.records.schema import Schema
from memory.releases.migrate.backward import undone
from memory.releases.migrate.forward import migrated
from memory.releases.migrate.rewrite import Rewrite
from memory.releases.replay.cases import Side
from memory.releases.replay.scratch_store import index, write_with_schema
from memory.releases.spec.definitions import Case, Release
from memory.releases.spec.report import Migrated, Rehearsal
from memory.text.format.fields import read_document


def compare_migration(old: Side, new: Side, release: Release) -> tuple[Migrated, list[str]]:
    """Migrate the parent schema's records without committing, and return (statistics, problems).

    A problem is a record to which the transform gives another kind than the new schema gives the same trace event.
    """
    with open_view(old.ref, PASTVIEW) as view:
        result = migrated(view, release)
    after = {
        source.path: Record(read_document(result.texts[path] or b"").fields) for path, source in result.sources.items()
    }
    lost, overwritten, misfiled = [], [], []
    kinds: dict[str, list[str]] = defaultdict(list)
    for written in new.written:
        kinds[written.record.event].append(written.record.kind)
    for path, _, record in old.written:
        rule, made = release.transform.rule_for(record), after.get(path, record)
        if rule and rule.overwrites(record):
            overwritten.append(path)
        elif path in result.lost or made.provenance != record.provenance:
            lost.append(path)
        elif made.kind != record.kind and (fresh := kinds[record.event]) and made.kind not in fresh:
            misfiled.append(f"The transform makes {record.event} a {made.kind}, and the schema writes a {fresh[0]}.")
    valid = len(old.written)
    moved = Migrated(valid=valid, held=valid - len(lost), changed=len(after), lost=lost[:100], overwritten=overwritten)
    return moved, misfiled


def _switch_schema(side: Side, schema: Schema, plan: Callable[[View], Rewrite]) -> None:
    write_with_schema(side.ref, schema, plan)
    index(side.ref, side.policy.search_mode)


def rehearse_release(old: Side, release: Release) -> None:
    _switch_schema(old, release.schema, lambda view: migrated(view, release))


def rehearse_rollback(old: Side, release: Release, key_cases: list[Case]) -> Rehearsal:
    started = time.perf_counter()
    _switch_schema(old, release.parent, lambda view: undone(view, release, release.parent))
    passing = sum(old.answer(case).stage is None for case in key_cases)
    return Rehearsal(key_cases=len(key_cases), passing=passing, seconds=time.perf_counter() - started)
