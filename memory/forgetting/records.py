"""All that holds words of users or agents beside the revisions' texts. A new such column belongs in these lists."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import F, Model, Q, QuerySet

from memory.access.audit import SERVER_CHAIN
from memory.access.audit_log import paths_of
from memory.access.models import AuditDetail, Token
from memory.forgetting.models import ForgetReceipt
from memory.forgetting.releases import stays_readable
from memory.ledger.models import (
    Batch,
    Hold,
    Line,
    Link,
    Memory,
    Payload,
    Provenance,
    Revision,
    SchemaVersion,
    Store,
    Tag,
)
from memory.merging.models import Proposal, ProposedChange, Remark
from memory.releases.models import Candidate, ReleaseFile, Run, RunNote, ShadowRead, StoredTrace
from memory.tasks.models import Consumption, Rollout, Task, TaskStep, TaskWrite
from memory.text.redaction import FORGOTTEN, Redaction
from memory.text.terms import query_terms

# Each with the way to its store, and its columns.
_WORDED: list[tuple[type[Model], str, str]] = [
    (Batch, "line__store", "message actor"),
    (Revision, "line__store", "path former_path claimed_source problem"),
    (Payload, "revision__line__store", "unknown_keys"),
    (Memory, "store", "unknown_keys"),
    (Provenance, "revision__line__store", "source tags"),
    (Link, "revision__line__store", "path"),
    (Line, "store", "name creator"),
    (Tag, "store", "name actor"),
    (Hold, "store", "reason actor"),
    (Proposal, "store", "message reason author decider scope"),
    (ProposedChange, "proposal__store", "path to base text reason origin"),
    (Remark, "proposal__store", "path text author"),
    (Task, "store", "name group external_id labels actor scope record_scope given"),
    (TaskStep, "task__store", "query options"),
    (TaskWrite, "task__store", "path former_path text origin"),
    (Consumption, "task__store", "path"),
    (Rollout, "store", "actor"),
    (SchemaVersion, "store", "source"),
    (StoredTrace, "store", "name body actor"),
    (ReleaseFile, "store", "source actor"),
    (Candidate, "store", "name source own_traces reason author approver approved_policy mapping"),
    (Run, "store", "result error actor"),
    (RunNote, "run__store", "key value"),
    (ShadowRead, "candidate__store", "query situation prefix stable shadow"),
    (ForgetReceipt, "store", "reason actor"),
]
_PATHS = ("path", "former_path", "to")
# Pastview's own words, which a phrase must not break.
_FIXED_KEYS = ("mode", "status", "revisions", "carries")


class NewPaths:
    """A path without the phrase for each that has it. No two get the same, and none gets one that was ever used."""

    def __init__(self, store: Store, redaction: Redaction) -> None:
        self._store, self._redaction, self._chosen = store, redaction, dict[str, str]()

    def of(self, path: str) -> str:
        if self._redaction.is_in(path) and path not in self._chosen:
            plain = self._redaction.without(path)
            stem, dot, suffix = (plain if "." in plain.rpartition("/")[2] else f"{plain}.md").rpartition(".")
            used = Revision.objects.filter(line__store=self._store, path__startswith=stem).values_list(
                "path", flat=True
            )
            taken = {*used, *self._chosen.values()}
            names = (f"{stem}{f'-{number}' * (number > 1)}{dot}{suffix}" for number in range(1, 10 * len(taken) + 9))
            self._chosen[path] = next(name for name in names if name not in taken and not self._redaction.is_in(name))
        return self._chosen.get(path, path)


def _rows(model: type[Model], way: str, store: Store) -> QuerySet[Any]:
    found = model._default_manager.filter(**{way: store})
    return found.exclude(parent=None) if model is Line else found


def _holding(store: Store, redaction: Redaction) -> Iterator[tuple[type[Model], Any, dict[str, Any]]]:
    for model, way, columns in _WORDED:
        for key, *values in _rows(model, way, store).values_list("pk", *columns.split()).iterator(500):
            if found := {
                name: value for name, value in zip(columns.split(), values, strict=True) if _is_in(redaction, value)
            }:
                yield model, key, found


def _is_in(redaction: Redaction, value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_in(redaction, item) for key, item in value.items() if key not in _FIXED_KEYS)
    return redaction.is_in(value)


def _without(redaction: Redaction, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _FIXED_KEYS else _without(redaction, item) for key, item in value.items()}
    return redaction.without(value)


def _audit_details(store: Store, redaction: Redaction) -> list[int]:
    """The server's log has the addresses of refused requests, which can name this store's paths."""
    own = Q(entry__chain=store.id) | Q(entry__chain=SERVER_CHAIN, facts__request__contains=f"/stores/{store.name}/")
    return [
        key
        for key, facts in AuditDetail.objects.filter(own).values_list("pk", "facts").iterator(200)
        if _is_in(redaction, facts)
    ]


def count_records(store: Store, redaction: Redaction) -> tuple[int, int]:
    """Those that hold the phrase, and those of them that keep it, since they could not be read without it."""
    rows = list(_holding(store, redaction))
    keeping = sum(bool(_fixed_columns(*row, redaction)) for row in rows)
    return len(rows) + len(_audit_details(store, redaction)), keeping


def _fixed_columns(model: type[Model], key: int, found: dict[str, Any], redaction: Redaction) -> list[str]:
    return [name for name, value in found.items() if not stays_readable(model, key, name, _without(redaction, value))]


def redact_records(store: Store, redaction: Redaction, paths: NewPaths) -> None:
    """Call in a transaction. An audit entry loses all its details, since they are sealed as one."""
    for model, key, found in list(_holding(store, redaction)):
        fixed = _fixed_columns(model, key, found, redaction)
        values = {
            name: paths.of(value) if name in _PATHS else _without(redaction, value)
            for name, value in found.items()
            if name not in fixed
        }
        if "name" in values and model in (Line, Tag, StoredTrace):
            values["name"] += f"-{key}"
        if model is Candidate and "mapping" in found:
            values["mapping"] = {paths.of(new): paths.of(old) for new, old in found["mapping"].items()}
        if "unknown_keys" in values:
            values["unknown_keys"] = ""
        model._default_manager.filter(pk=key).update(**values)
    Revision.objects.filter(line__store=store, former_path=F("path")).update(former_path="")
    AuditDetail.objects.filter(pk__in=_audit_details(store, redaction)).delete()


def settings_holding(store: Store, redaction: Redaction) -> list[str]:
    """What steers the store is left for its owner to change."""
    tokens = Token.objects.filter(Q(store_id=store.id) | Q(store_id=None)).values_list("name", "prefix")
    lists = [store.patterns, store.excludes, store.protected_paths, store.protected_types, store.source_fields]
    held = list(Hold.objects.filter(store=store).values_list("prefix", flat=True))
    named = {"tokens": list(map(list, tokens)), "settings": [store.name, store.root, *lists], "holds": held}
    return [name for name, values in named.items() if redaction.is_in(values)]


def erase_records(
    store: Store, memories: Collection[int], paths: Collection[str], terms: set[str], *, before: int
) -> None:
    """Of whole memories, in a transaction. A message about others too stays, unless it has one of their `terms`."""

    def tells(message: str, about: Collection[str]) -> bool:
        return bool(message) and (set(about) <= set(paths) or not terms.isdisjoint(query_terms(message)))

    revisions = Revision.objects.filter(memory__in=memories)
    for batch in Batch.objects.filter(id__in=revisions.values("batch"), data_version__lte=before).exclude(
        source="scan"
    ):
        if tells(batch.message, set(batch.revisions.values_list("path", flat=True))):
            Batch.objects.filter(id=batch.id).update(message=FORGOTTEN)
            AuditDetail.objects.filter(entry__chain=store.id, entry__data_version=batch.data_version).delete()
    others = AuditDetail.objects.filter(entry__chain=store.id, entry__data_version=None, facts__has_key="message")
    for key, facts in list(others.filter(facts__has_any_keys=["changes", "paths"]).values_list("pk", "facts")):
        if not set(paths).isdisjoint(about := paths_of(facts)) and tells(facts["message"], about):
            AuditDetail.objects.filter(pk=key).delete()
    Provenance.objects.filter(revision__in=revisions).delete()
    Memory.objects.filter(id__in=memories).update(unknown_keys="")
    mine = Q(memory__in=memories) | Q(path__in=paths)
    changes = ProposedChange.objects.filter(mine | Q(to__in=paths), proposal__store=store)
    proposed = Q(id__in=changes.values("proposal")) | Q(source__in=revisions.exclude(line__parent=None).values("line"))
    for proposal in Proposal.objects.filter(proposed):
        # An open offer of a branch has no rows of changes yet.
        offered = Revision.objects.filter(line_id=proposal.source_id or 0)
        about = list((proposal.changes if proposal.changes.exists() else offered).values_list("path", flat=True))
        if told := [name for name in ("message", "reason") if tells(getattr(proposal, name), about)]:
            Proposal.objects.filter(id=proposal.id).update(**dict.fromkeys(told, FORGOTTEN))
            AuditDetail.objects.filter(entry__chain=store.id, facts__proposal=proposal.id).delete()
        for key, text in proposal.remarks.filter(path="").values_list("id", "text"):
            if tells(text, about):
                Remark.objects.filter(id=key).update(text=FORGOTTEN)
    changes.update(base=None, text=None, origin={}, reason="", erased=True)
    Remark.objects.filter(proposal__store=store, path__in=paths).exclude(text="").update(text=FORGOTTEN)
    written = TaskWrite.objects.filter(mine, task__store=store)
    found = Consumption.objects.filter(mine, task__store=store, step__kind="search")
    TaskStep.objects.filter(Q(id__in=written.values("step")) | Q(id__in=found.values("step"))).update(query=FORGOTTEN)
    written.exclude(text=None).update(text=b"", op="delete", origin={})
