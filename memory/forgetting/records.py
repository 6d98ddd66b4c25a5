"""Redacts a phrase in the rows beside the revisions' texts. A new column with a user's words belongs in `_WORDED`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import F, Model, QuerySet

from memory.access.models import Token
from memory.forgetting.json_values import holds, redacted
from memory.forgetting.models import ForgetReceipt
from memory.forgetting.releases import stays_readable
from memory.ledger.models import (
    Batch,
    Branch,
    Hold,
    LineAuthor,
    Link,
    Memory,
    Payload,
    Provenance,
    Revision,
    SchemaActivation,
    SchemaVersion,
    Store,
    Tag,
)
from memory.merging.models import Proposal, ProposedChange, ReviewNote
from memory.releases.answer_cache import answers_about
from memory.releases.models import Candidate, ModelAnswer, ReleaseFile, Run, RunNote, ShadowRead, StoredTrace
from memory.tasks.models import Consumption, Rollout, Task, TaskStep, TaskWrite
from memory.text.phrases.redaction import Redaction
from memory.webhooks.models import Webhook

# Each with the way to its store, and its columns.
_WORDED: list[tuple[type[Model], str, str]] = [
    (Batch, "branch__store", "message actor author approved_by"),
    (Revision, "branch__store", "path former_path claimed_source problem author"),
    (LineAuthor, "revision__branch__store", "name approved_by"),
    (Payload, "revision__branch__store", "unknown_keys"),
    (Memory, "store", "unknown_keys"),
    (Provenance, "revision__branch__store", "source tags"),
    (Link, "revision__branch__store", "path"),
    (Branch, "store", "name creator"),
    (Tag, "store", "name actor"),
    (Hold, "store", "reason actor"),
    (Proposal, "store", "message reason author decider author_prefix"),
    (ProposedChange, "proposal__store", "path to base text reason origin"),
    (ReviewNote, "proposal__store", "path text author"),
    (Task, "store", "name group external_id labels actor prefix record_scope given"),
    (TaskStep, "task__store", "query options"),
    (TaskWrite, "task__store", "path former_path text origin"),
    (Consumption, "task__store", "path"),
    (Rollout, "store", "actor"),
    (SchemaVersion, "store", "version source"),
    (SchemaActivation, "branch__store", "retired lineage held"),
    (StoredTrace, "store", "name body actor"),
    (ReleaseFile, "store", "source label actor"),
    (Candidate, "store", "name source own_traces reason author approver approved_policy mapping"),
    (Run, "store", "result error actor"),
    (RunNote, "run__store", "key value"),
    (ModelAnswer, "store", "answer"),
    (ShadowRead, "candidate__store", "query situation prefix stable shadow"),
    (ForgetReceipt, "store", "reason actor"),
    (Webhook, "store", "error"),
    (Token, "store_id", "name prefix"),
]
_PATHS = ("path", "former_path", "to")


class NewPaths:
    """A path without the phrase for each that has it. No two get the same, and none gets one that was ever used."""

    def __init__(self, store: Store, redaction: Redaction) -> None:
        self._store, self._redaction, self._chosen = store, redaction, dict[str, str]()

    def of(self, path: str) -> str:
        if self._redaction.is_in(path) and path not in self._chosen:
            plain = self._redaction.without(path)
            stem, dot, suffix = (plain if "." in plain.rpartition("/")[2] else f"{plain}.md").rpartition(".")
            used = Revision.objects.filter(branch__store=self._store, path__startswith=stem).values_list(
                "path", flat=True
            )
            taken = {*used, *self._chosen.values()}
            names = (f"{stem}{f'-{number}' * (number > 1)}{dot}{suffix}" for number in range(1, 10 * len(taken) + 9))
            self._chosen[path] = next(name for name in names if name not in taken and not self._redaction.is_in(name))
        return self._chosen.get(path, path)


def _rows(model: type[Model], way: str, store: Store) -> QuerySet[Any]:
    if model is ModelAnswer:
        return answers_about(store)
    found = model._default_manager.filter(**{way: store.id})
    if model is Token:
        # One that still works is left for its owner to revoke, since another prefix would change what it reaches.
        return found.exclude(revoked_at=None)
    return found.exclude(parent=None) if model is Branch else found


class _Row(NamedTuple):
    model: type[Model]
    key: int
    values: dict[str, Any]
    """The columns that hold the phrase."""
    json_names: dict[str, str]
    """For each column, the name that tells `json_values` whose the keys of its value are."""


def _holding(store: Store, redaction: Redaction) -> Iterator[_Row]:
    for model, way, columns in _WORDED:
        names = {name: name for name in columns.split()}
        for key, *values in _rows(model, way, store).values_list("pk", *names).iterator(500):
            row = dict(zip(names, values, strict=True))
            # The first word of a note's key says what its value is: a case's log, or a record's fields.
            json_names = {**names, "value": row["key"].partition(" ")[0]} if model is RunNote else names
            if found := {name: value for name, value in row.items() if holds(redaction, value, json_names[name])}:
                yield _Row(model, key, found, json_names)


def count_records(store: Store, redaction: Redaction) -> tuple[int, int]:
    """Counts the rows that hold the phrase, and those of them that keep it because they would be invalid without."""
    rows = list(_holding(store, redaction))
    return len(rows), sum(len(_redacted_columns(row, redaction)) < len(row.values) for row in rows)


def _redacted_columns(row: _Row, redaction: Redaction) -> dict[str, Any]:
    """Returns the new value of each column that stays valid without the phrase."""
    values = {name: redacted(redaction, value, row.json_names[name]) for name, value in row.values.items()}
    valid = {name: value for name, value in values.items() if stays_readable(row.model, row.key, name, value)}
    # A schema's source states its version, so the two change together or not at all.
    return {} if row.model is SchemaVersion and valid != values else valid


def redact_records(store: Store, redaction: Redaction, paths: NewPaths) -> None:
    """Replaces the phrase in every row that holds it. Call in a transaction."""
    for row in list(_holding(store, redaction)):
        model, key, found, _ = row
        values = _redacted_columns(row, redaction)
        values |= {name: paths.of(found[name]) for name in values if name in _PATHS}
        if "name" in values and model in (Branch, Tag, StoredTrace):
            values["name"] += f"-{key}"
        if "mapping" in values:
            values["mapping"] = {paths.of(new): paths.of(old) for new, old in found["mapping"].items()}
        if "paths" in values.get("origin", {}):
            values["origin"]["paths"] = list(map(paths.of, found["origin"]["paths"]))
        if "unknown_keys" in values:
            values["unknown_keys"] = ""
        model._default_manager.filter(pk=key).update(**values)
    Revision.objects.filter(branch__store=store, former_path=F("path")).update(former_path="")
