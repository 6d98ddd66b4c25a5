"""The data formats of a candidate, a test case and a release policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, StringConstraints, model_validator

from memory.core.errors import InvalidInput
from memory.records.rules import Situation
from memory.records.schema import SKILL_KIND, Schema, Scope, Share
from memory.records.sources import Fault, Name, Number, Scalar, Strict
from memory.records.traces import Time, Trace, TraceEvent
from memory.records.transform import Transform
from memory.text import versions

Ability = Literal["static_state", "changing_state", "workflow", "pitfall", "false_premise"]
Concept = Literal["add_field", "split_slot", "change_policy", "add_skill_contract"]
EventName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*#[0-9]{1,6}$")]
"""A trace event as `TRACE#SPAN`, where SPAN is the event's index in the trace, from 0."""


class Proposed(Strict):
    """A candidate as its author writes it. It may name other files, by relative path, but only when read locally."""

    name: Name
    change: Concept
    rationale: str = Field(min_length=1)
    evidence: list[EventName] = []
    guess: str = ""
    """The proposing model's speculation. It is shown to reviewers, but does not count as evidence."""
    new_schema: Schema | None = Field(None, alias="schema")
    transform: Transform = Transform()
    schema_file: str = ""
    transform_file: str = ""
    parent: str = ""
    traces: list[str] = []
    cases: str = ""
    policy: str = ""

    @model_validator(mode="after")
    def _has_one_schema(self) -> Self:
        if (self.new_schema is None) == (not self.schema_file):
            raise Fault("give either schema or schema_file")
        if self.transform.rules and self.transform_file:
            raise Fault("give either transform or transform_file", "transform_file")
        return self


@dataclass(frozen=True)
class Release:
    """A change of schema: the parent schema, the new one, and the transform that migrates records between them."""

    name: str
    parent: Schema
    schema: Schema
    transform: Transform

    @classmethod
    def of(cls, proposed: Proposed, parent: Schema) -> "Release":
        assert proposed.new_schema is not None
        return cls(proposed.name, parent, proposed.new_schema, proposed.transform)

    @property
    def new_skills(self) -> list[str]:
        return [name for name in self.schema.skills if name not in self.parent.skills]

    @property
    def reshaped_kinds(self) -> set[str]:
        """The kinds that are new or retired, or whose fields or scope have changed."""
        old, new = ({n: (k.fields, k.scope) for n, k in s.kinds.items()} for s in (self.parent, self.schema))
        return {name for name in {*old, *new} if old.get(name) != new.get(name)}

    @property
    def changes_retrieval(self) -> bool:
        """Whether the retrieval policy changes, apart from the weights of kinds that are added or retired."""
        shared = self.parent.kind_names & self.schema.kind_names
        old, new = (
            policy.model_copy(update={"weights": {k: w for k, w in policy.weights.items() if k in shared}})
            for policy in (self.parent.retrieval, self.schema.retrieval)
        )
        return old.model_dump() != new.model_dump()

    @property
    def affected_kinds(self) -> list[str]:
        """The kinds that the release changes or migrates. A new retrieval policy affects every kind of both schemas."""
        old, new = self.parent, self.schema
        kinds = {name for name in {*old.kinds, *new.kinds} if old.kinds.get(name) != new.kinds.get(name)}
        kinds |= {name for rule in self.transform.rules for name in (rule.source, rule.to)}
        everything = self.changes_retrieval
        kinds |= {*old.kinds, *new.kinds} if everything else set()
        return sorted(kinds | ({SKILL_KIND} if old.skills != new.skills or (everything and new.skills) else set()))


class Expectation(Strict):
    records: list[EventName] = []
    phrases: list[Annotated[str, Field(min_length=1)]] = []
    action: str = ""


class Case(Strict):
    id: Name
    ability: Ability
    question: str = Field(pattern=r"\S", max_length=1000)
    scope: Scope = {}
    given: dict[str, Scalar] = {}
    valid_at: Time | None = None
    """The time that the question is about. The default is the present."""
    expect: Expectation = Expectation()
    forbid: Expectation = Expectation()
    answer: str = ""
    """The correct answer, for people who read the case. It must not occur in any trace."""
    key: bool = False
    """Whether the case must pass again after the rehearsed rollback."""

    @model_validator(mode="after")
    def _check_expectations(self) -> Self:
        if self.expect == self.forbid == Expectation():
            raise Fault("a case must expect or forbid something")
        try:
            self.situation(0)
        except InvalidInput:
            raise Fault("each name and value of scope and given must be one line of up to 200 characters") from None
        return self

    def situation(self, present: int) -> Situation:
        scope = {str(level): name for level, name in self.scope.items()}
        return Situation(scope, versions.from_time(self.valid_at) if self.valid_at else present, self.given)


Limit = Annotated[Number, Field(ge=0)] | None
"""A limit on one of a replay's metrics, which a candidate must meet. None waives the check."""


class Gate(Strict):
    cases_passed: Limit = 0.98
    """The lowest allowed result, as a multiple of the parent's. The same goes for `action_success`."""
    action_success: Limit = 0.98
    migration_fidelity: Limit = 1
    provenance_coverage: Limit = 0.995
    state_regression: Limit = 0.005
    workflow_delta: Number | None = 0
    unsupported_generalisation: Limit = 0
    latency: Limit = 1.15
    """The highest allowed p95 latency, as a multiple of the parent's."""
    latency_noise_ms: float = Field(default=10, ge=0)
    tokens: Limit = None
    correction_uptake: Limit = 0.9
    rollback_recovery: Limit = 1


class Shadow(Strict):
    sample: Share = 0.2
    min_reads: int = Field(default=20, ge=0)


class Canary(Strict):
    steps: list[Annotated[float, Field(gt=0, le=1)]] = [0.05, 0.25, 0.5, 1]
    window_seconds: float = Field(default=3600, ge=0, le=10**8)
    min_tasks: int = Field(default=20, ge=1)
    key_workflows: list[str] = []
    """The task groups or labels in which a single failure pauses the canary."""

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        if self.steps != sorted(set(self.steps)):
            raise Fault("each share must be higher than the one before", "steps")
        return self


class Policy(Strict):
    version: Name = "default"
    gate: Gate = Gate()
    review_kinds: list[Name] = ["preference", "identity", "permission", "procedure"]
    """The kinds that an owner must confirm having reviewed. A canary migrates them only at its last step."""
    exclude_traces: list[Name] = []
    """The traces to leave out of replays, such as that of a live task which asked a held-out question."""
    search_mode: Literal["words", "hybrid"] = "words"
    use_model: bool = False
    shadow: Shadow = Shadow()
    canary: Canary = Canary()


@dataclass(frozen=True)
class Bundle:
    """All the inputs of a replay."""

    proposed: Proposed
    parent: Schema
    traces: list[Trace]
    cases: list[Case]
    policy: Policy
    own_traces: Sequence[Trace] = ()
    """Traces that the author supplied. They could be made up, so they are checked and shown, but never replayed."""

    @property
    def release(self) -> Release:
        return Release.of(self.proposed, self.parent)


def events_of(traces: list[Trace]) -> dict[str, tuple[Trace, TraceEvent]]:
    """Return a dict from each trace event's name, `TRACE#SPAN`, to (trace, event)."""
    return {f"{trace.id}#{span}": (trace, event) for trace in traces for span, event in enumerate(trace.events)}


class SchemaChanges(NamedTuple):
    fields_added: list[str]
    fields_retired: list[str]


def _fields(schema: Schema) -> set[str]:
    return {f"{name}.{field}" for name, kind in schema.kinds.items() for field in kind.fields}


def changes_between(old: Schema, new: Schema) -> SchemaChanges:
    """Return the fields that a new schema adds and retires, as `kind.field`."""
    return SchemaChanges(sorted(_fields(new) - _fields(old)), sorted(_fields(old) - _fields(new)))
