"""Defines a schema: which records are written, which of them supersede each other, and which are retrieved."""

from functools import lru_cache
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from memory.records.sources import NO_DECIMAL, Fault, Name, Number, Scalar, SourceFile, Strict, parse_yaml

Level = Literal["user", "team", "project", "environment"]
RecordState = Literal["candidate", "active", "superseded", "quarantined"]
EventType = Literal["user_statement", "user_correction", "tool_result", "review", "action"]
Share = Annotated[Number, Field(ge=0, le=1)]
Scope = dict[Level, Annotated[str, Field(min_length=1, max_length=200), NO_DECIMAL]]

LEVELS: tuple[Level, ...] = get_args(Level)
BUILT_IN_KINDS = ("fact", "preference", "episode", "procedure", "failure_pattern")
SKILL_KIND = "procedure"
TIME_FIELDS = ("state", "valid_from", "valid_until", "supersedes")
RECORD_FIELDS = ("schema_version", "kind", "scope", *TIME_FIELDS, "confidence", "provenance", "migration", "skill")


class FieldType(Strict):
    type: Literal["string", "integer", "number", "boolean", "time", "list"] = "string"
    required: bool = True
    one_of: list[Scalar] = []


class WriteRule(Strict):
    events: list[EventType] = Field(min_length=1)
    when: dict[str, Scalar] = {}
    """Values that the trace event's data must have."""
    confidence: Share = 0.8
    extract: bool = False
    """Whether to ask the chat model for the fields of an event that has only free text."""


class Kind(Strict):
    description: str = ""
    scope: list[Level] = []
    fields: dict[Name, FieldType] = {}
    slot: list[Name] = []
    write: list[WriteRule] = []

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        for name in self.fields.keys() & RECORD_FIELDS:
            raise Fault("every record has this field already", "fields", name)
        for index, name in enumerate(self.slot):
            if name not in self.fields or not self.fields[name].required or self.fields[name].type == "list":
                raise Fault(f"{name} is not a required field of this kind with a single value", "slot", index)
        return self


class Retrieval(Strict):
    scope: list[Level] = list(LEVELS)
    time: bool = True
    states: list[RecordState] = ["active"]
    min_confidence: Share = 0
    weights: dict[Name, Annotated[float, Field(gt=0, le=100)]] = {}
    limit: int = Field(default=5, ge=1, le=100)
    context_tokens: int = Field(default=2000, ge=1)


class Skill(Strict):
    description: str
    steps: list[str] = Field(min_length=1)
    inputs: list[str] = []
    outputs: list[str] = []
    preconditions: dict[str, Scalar] = {}
    scope: list[Level] = ["team", "project"]


class Schema(Strict):
    version: Name
    parent: Name | None = None
    kinds: dict[Name, Kind] = {}
    retrieval: Retrieval = Retrieval()
    skills: dict[Name, Skill] = {}

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        for name in self.retrieval.weights.keys() - self.kind_names:
            raise Fault("the schema has no such kind", "retrieval", "weights", name)
        return self

    @property
    def kind_names(self) -> set[str]:
        return {*BUILT_IN_KINDS, *self.kinds}


@lru_cache(maxsize=64)
def stored_schema(text: str) -> Schema:
    return parse_yaml(SourceFile("the schema", text), Schema)
