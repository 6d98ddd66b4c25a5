"""Defines traces, the events of one piece of an agent's work, and turns them into records by a schema's rules."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from memory.records.record import Record, escape_body, render
from memory.records.rules import Rules, differs
from memory.records.schema import SKILL_KIND, EventType, Kind, Level, Schema, Scope, Share, Skill, WriteRule
from memory.records.sources import Fault, Name, Scalar, Strict
from memory.text import versions


def _reject_number(value: object) -> object:
    """Reject a number as a time, since Pydantic would read the year 2026 as seconds after 1970."""
    if isinstance(value, int | float) or (isinstance(value, str) and re.fullmatch(r"[-+]?[0-9.]+", value)):
        raise Fault("write a time as 2026-01-20T09:00:00Z")
    return value


Time = Annotated[
    datetime,
    BeforeValidator(_reject_number),
    AfterValidator(lambda time: versions.parse_time(time.replace(tzinfo=time.tzinfo or UTC).isoformat())),
]
Extractor = Callable[[str, Kind, str], dict[str, Any] | None]
"""A function of a kind's name, the kind and a text. It returns the record's fields, or None if the text has none."""


class TraceEvent(Strict):
    type: EventType
    text: str = Field(max_length=200_000)
    data: dict[str, Scalar | list[Scalar]] = {}
    ok: bool = True
    """False for a tool that failed."""
    time: Time | None = None
    confidence: Share | None = None

    @property
    def is_strong(self) -> bool:
        """Whether the event is a user's correction, a review or a tool's failure, which count as strong evidence."""
        return self.type in ("user_correction", "review") or (self.type == "tool_result" and not self.ok)


class Trace(Strict):
    id: Name
    time: Time
    events: list[TraceEvent] = Field(min_length=1, max_length=5000)
    scope: Scope = {}
    goal: str = ""
    given: dict[str, Scalar] = {}
    outcome: Literal["success", "failure"] | None = None

    @property
    def steps(self) -> list[str]:
        return [str(event.data["step"]) for event in self.events if event.type == "action" and "step" in event.data]


class Written(NamedTuple):
    """A record that a write rule or a skill produced from a trace, with its path and body."""

    path: str
    body: str
    record: Record

    @property
    def text(self) -> bytes:
        return render(self.body, self.record.fields)


def records_of(trace: Trace, schema: Schema, extract: Extractor | None = None) -> Iterator[Written]:
    """Yield the records that the schema's write rules and skills produce from a trace, except invalid ones."""
    rules = Rules(schema)
    for span, event in enumerate(trace.events):
        for name, kind in schema.kinds.items():
            rule = next((rule for rule in kind.write if _rule_matches(rule, event)), None)
            if rule is None:
                continue
            data: dict[str, Any] | None = event.data
            basis = "reviewed" if event.type == "review" else "inferred" if event.type == "action" else "observed"
            if rule.extract and extract and not event.data:
                data, basis = extract(name, kind, event.text), "inferred"
            if data is None or differs(rule.when, data, rule.when):
                continue
            own = {field: data[field] for field in kind.fields if field in data}
            own["confidence"] = rule.confidence if event.confidence is None else event.confidence
            record = _record(trace, span, schema, name, kind.scope, basis, own)
            if not any(rules.faults(record.fields)):
                yield Written(f"records/{name}/{trace.id}-{span}.md", escape_body(event.text), record)
    yield from skills_of(trace, schema)


def _rule_matches(rule: WriteRule, event: TraceEvent) -> bool:
    needs_extraction = rule.extract and not event.data
    return event.type in rule.events and (needs_extraction or not differs(rule.when, event.data, rule.when))


def skills_of(trace: Trace, schema: Schema) -> Iterator[Written]:
    """Yield a procedure record for each of the schema's skills that the trace demonstrates."""
    for name, skill in schema.skills.items():
        if shows_skill(trace, skill):
            span = next(index for index, event in enumerate(trace.events) if event.type == "action")
            record = _record(trace, span, schema, SKILL_KIND, skill.scope, "observed", {"skill": name})
            parts = [skill.description, "\n".join(f"{n}. {step}" for n, step in enumerate(skill.steps, 1))]
            lists = {"Needs": skill.inputs, "Gives": skill.outputs}
            parts += [f"{label}: {', '.join(names)}" for label, names in lists.items() if names]
            yield Written(f"records/{SKILL_KIND}/{trace.id}-{name}.md", escape_body("\n\n".join(parts)), record)


def shows_skill(trace: Trace, skill: Skill) -> bool:
    """Return whether a successful trace took the skill's steps in order, with its preconditions and scope."""
    taken = iter(trace.steps)
    return (
        trace.outcome == "success"
        and all(step in taken for step in skill.steps)
        and not differs(skill.preconditions, trace.given, skill.preconditions)
        and all(level in trace.scope for level in skill.scope)
    )


def _record(
    trace: Trace, span: int, schema: Schema, kind: str, levels: list[Level], basis: str, own: dict[str, Any]
) -> Record:
    # Add a millisecond for each event, so that the later of two events in a trace makes the newer record.
    stated = trace.events[span].time
    time = versions.to_iso(versions.from_time(stated) if stated else versions.from_time(trace.time) + span)
    scope = {level: trace.scope[level] for level in levels if level in trace.scope}
    provenance = {"trace": trace.id, "span": span, "time": time, "basis": basis, "scope": trace.scope}
    common = {"schema_version": schema.version, "kind": kind, "scope": scope, "state": "active", "valid_from": time}
    return Record(common | own | {"provenance": provenance})
