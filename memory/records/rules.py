"""Applies a published schema: validates the fields of a write, and decides which records a reader is served."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.records.record import Record, is_number, moment_of, plain_value
from memory.records.schema import LEVELS, FieldType, RecordState, Retrieval, Schema
from memory.text.encoding import check_label
from memory.text.format.values import converted

_BASES = ("observed", "reviewed", "inferred")
_IS_OF_TYPE: dict[str, Callable[[object], bool]] = {
    "string": lambda value: isinstance(value, str),
    "integer": lambda value: is_number(value) and isinstance(value, int),
    "number": is_number,
    "boolean": lambda value: isinstance(value, bool),
    "time": lambda value: moment_of(value) is not None,
    "list": lambda value: isinstance(value, list),
}
_COMMON = {
    "kind": FieldType(required=False),
    "state": FieldType(required=False, one_of=list(get_args(RecordState))),
    "valid_from": FieldType(type="time", required=False),
    "valid_until": FieldType(type="time", required=False),
    "supersedes": FieldType(required=False),
    "confidence": FieldType(type="number", required=False),
}


@dataclass(frozen=True)
class Situation:
    """The context of a read: the reader's scope, the time it asks about, and the facts it gives."""

    scope: Mapping[str, str] = field(default_factory=dict)
    """The reader's user, team, project and environment. If it is empty, scopes are not checked."""
    valid_at: int | None = None
    """The time at which records must be valid. The default is the time of the view."""
    given: Mapping[str, Any] = field(default_factory=dict)
    """Facts that a skill's preconditions are checked against."""

    def __post_init__(self) -> None:
        if unknown := self.scope.keys() - set(LEVELS):
            raise InvalidInput("A scope has user, team, project and environment, and no {name}.", name=min(unknown))
        for text in [*self.scope.values(), *self.given, *self.given.values()]:
            check_label(str(text), what=Message("The scope"), limit=200)


def pairs_of(conditions: Collection[str]) -> dict[str, str]:
    """Parse `name=value` strings into a dictionary."""
    pairs = [condition.partition("=") for condition in conditions if condition.strip()]
    for name, _, value in pairs:
        if not (name.strip() and value.strip()):
            raise InvalidInput("Write {name!r} as name=value.", name=name)
    return {name.strip(): value.strip() for name, _, value in pairs}


def differs(one: Mapping[str, Any], other: Mapping[str, Any], names: Collection[str]) -> str | None:
    """Return the first key in `names` that `one` has, and that `other` lacks or gives another value. Else None."""
    for name in names:
        if name in one and _comparable_forms(one[name]).isdisjoint(_comparable_forms(other.get(name, ""))):
            return name
    return None


def _comparable_forms(value: object) -> set[str]:
    """Return the value as typed and as converted, since a schema converts `yes` and `1.50` and front matter doesn't."""
    return {plain_value(value), plain_value(converted(value))}


@dataclass(frozen=True)
class Rules:
    """The rules of the schema that is in force, for validating records and for deciding which are served."""

    schema: Schema
    retired: Collection[str] = ()
    """The kinds that another of the store's schemas had, and this one lacks."""
    lineage: Collection[str] = ()
    """The earlier schema versions that a record's `schema_version` may still give."""
    deferred: Mapping[str, Retrieval] = field(default_factory=dict)
    """During a canary, the earlier retrieval policy of each kind that does not use the new one yet."""

    def policy_for(self, record: Record) -> Retrieval:
        return self.deferred.get(record.kind, self.schema.retrieval)

    def weight_of(self, record: Record) -> float:
        return self.policy_for(record).weights.get(record.kind, 1)

    def faults(self, fields: Mapping[str, Any]) -> Iterator[Message]:
        """Yield a message for each way in which the fields violate the schema. The messages never quote a value.

        A memory without a kind is always valid.
        """
        record, version = Record(fields), self.schema.version
        if record.kind in self.retired:
            yield Message("kind: schema {version} has retired {kind}.", version=version, kind=record.kind)
        elif record.kind in self.schema.kind_names:
            yield from self._field_faults(record)
        elif "kind" in fields:
            kinds = ", ".join(sorted(self.schema.kind_names))
            yield Message("{field} must be one of {choices}.", field="kind", choices=kinds)

    def _field_faults(self, record: Record) -> Iterator[Message]:
        kind, fields = self.schema.kinds.get(record.kind), record.fields
        named = FieldType(required=False, one_of=[self.schema.version, *self.lineage])
        checks = [(name, fields.get(name), t) for name, t in (_COMMON | (kind.fields if kind else {})).items()]
        checks += [(f"scope.{level}", record.scope.get(level), FieldType()) for level in (kind.scope if kind else [])]
        checks += [("schema_version", str(fields["schema_version"]), named)] if "schema_version" in fields else []
        checks += [("provenance.basis", record.provenance.get("basis"), FieldType(required=False, one_of=list(_BASES)))]
        for name, value, wanted in checks:
            if value is None:
                yield from [Message("{field} is missing.", field=name)] if wanted.required else []
            elif not any(map(_IS_OF_TYPE[wanted.type], (value, converted(value)))):
                yield Message("{field} must be of the type {type}.", field=name, type=wanted.type)
            elif wanted.one_of and value not in wanted.one_of and converted(value) not in wanted.one_of:
                choices = ", ".join(map(str, wanted.one_of))
                yield Message("{field} must be one of {choices}.", field=name, choices=choices)
        if (scope := fields.get("scope")) and not (isinstance(scope, dict) and scope.keys() <= set(LEVELS)):
            yield Message("scope can only give user, team, project and environment.")
        if is_number(confidence := converted(fields.get("confidence"))) and confidence != record.confidence:
            yield Message("confidence must be from 0 to 1.")
        if record.valid_from and record.valid_until and record.valid_until < record.valid_from:
            yield Message("valid_until lies before valid_from.")

    def slot_of(self, record: Record) -> list[str]:
        """Return the fields that identify the record's slot, or an empty list if it has none.

        Records that agree in all these fields describe the same piece of state, so a newer one supersedes an older one.
        """
        kind = self.schema.kinds.get(record.kind)
        own = ["skill"] if record.skill else kind.slot if kind else []
        return ["kind", "scope", *own] if own else []

    def unknown(self, record: Record) -> Message | None:
        """Return why nobody is served the record, if the schema has dropped its kind or its skill. Else None."""
        if record.kind in self.retired:
            return Message("Schema {version} has no kind {kind}.", version=self.schema.version, kind=record.kind)
        if record.skill and record.event and record.skill not in self.schema.skills:
            return Message("Schema {version} has no such skill.", version=self.schema.version)
        return None

    def withheld(self, record: Record, situation: Situation) -> Message | None:
        """Return the reason why the record is not served in this situation, or None if it is served.

        It does not check whether a newer record supersedes it. `situation.valid_at` must be set.
        """
        policy, skill = self.policy_for(record), self.schema.skills.get(record.skill)
        if reason := self.unknown(record):
            return reason
        if situation.scope and (level := differs(record.scope, situation.scope, policy.scope)):
            return Message("It is about another {level}.", level=level)
        if skill and situation.scope and (name := differs(skill.preconditions, situation.given, skill.preconditions)):
            return Message("The precondition {name} is not met.", name=name)
        if policy.time and not is_valid_at(record, situation.valid_at or 0):
            return Message("It is not valid at that time.")
        # A record that was superseded at a known time was active until then.
        state = "active" if record.state == "superseded" and policy.time and record.valid_until else record.state
        if state in get_args(RecordState) and state not in policy.states:
            return Message("Its state is {state}.", state=state)
        if record.confidence < policy.min_confidence:
            return Message("Its confidence is below {least}.", least=policy.min_confidence)
        return None


def is_valid_at(record: Record, moment: int) -> bool:
    return (record.valid_from or 0) <= moment and (record.valid_until is None or moment < record.valid_until)
