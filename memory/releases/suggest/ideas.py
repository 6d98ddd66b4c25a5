"""Suggests schema changes from a store's traces.

These are narrower scopes for conflicting records, skills for repeated successes, and a lower `min_confidence`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from memory.records.record import Record, plain_value
from memory.records.rules import Rules
from memory.records.schema import BUILT_IN_KINDS, LEVELS, Kind, Level, Schema, Skill
from memory.records.sources import plain
from memory.records.traces import Trace, Written, records_of, shows_skill
from memory.releases.spec.definitions import Concept, events_of
from memory.text.terms import query_terms, text_terms

_REPEATS, _MOST_PARTS = 3, 4


class Variant(NamedTuple):
    parts: dict[str, Any]
    """The top-level keys of the schema that change, with their new values."""
    rules: Sequence[dict[str, Any]] = ()
    """The rules of the transform."""


class Idea(NamedTuple):
    name: str
    change: Concept
    rationale: str
    evidence: list[str]
    variants: list[Variant]
    """The alternative schema changes that would carry out the idea, simplest first."""


def ideas_from(parent: Schema, traces: list[Trace]) -> list[Idea]:
    written = [item for trace in traces for item in records_of(trace, parent)]
    ideas = [
        *_split_ideas(parent, traces, written),
        *_skill_ideas(parent, traces),
        _threshold_idea(parent, traces, written),
    ]
    return [idea for idea in ideas if idea.variants]


def _split_ideas(parent: Schema, traces: list[Trace], written: list[Written]) -> Iterator[Idea]:
    """Yield an idea for each kind to narrow its scope, such as from per team to per team and project.

    The idea has no variants unless records in one slot conflict, and came from, say, different projects.
    """
    events = events_of(traces)
    for name, kind in parent.kinds.items():
        records = [w.record for w in written if kind.slot and w.record.kind == name and not w.record.skill]
        strong = [record for record in records if events[record.event][1].is_strong]
        corrected = [record for record in records if events[record.event][1].type == "user_correction"]
        conflicts = _conflicts(Rules(parent), kind, records, strong)
        differing = {level for levels in conflicts.values() for level in levels}
        known = [level for level in LEVELS if level in differing and all(level in r.learned_in for r in records)]
        additions = [more for size in range(len(known)) for more in combinations(known, size + 1)]
        scopes = [[level for level in LEVELS if level in (*kind.scope, *more)] for more in additions]
        variants = [v for scope in scopes for v in _ways_to_split(parent, name, scope, records, corrected)]
        why = f"Slots of {name} have values that conflict by {' or '.join(known)}, which its scope leaves out."
        yield Idea(f"split-{name.replace('_', '-')}"[:100], "split_slot", why, list(conflicts), variants)


def _conflicts(rules: Rules, kind: Kind, records: list[Record], strong: list[Record]) -> dict[str, set[str]]:
    """Find the records that share a slot but disagree in a field, and that came from traces with different scopes.

    `strong` has the records that came from a correction, a review or a tool's failure. Return a dict from the name of
    each such record's trace event to the parts of the scope that differ, such as {"project"}.
    """

    def slot(record: Record) -> tuple[int, ...]:
        return tuple(record.keys[field] for field in rules.slot_of(record))

    slots, conflicts = defaultdict(list), defaultdict[str, set[str]](set)
    for record in records:
        slots[slot(record)].append(record)
    for one in strong:
        for other in slots[slot(one)]:
            differing = {level for level, name in one.learned_in.items() if other.learned_in.get(level, name) != name}
            if differing and any(one.keys.get(field) != other.keys.get(field) for field in kind.fields):
                conflicts[one.event] |= differing
    return conflicts


def _ways_to_split(
    parent: Schema, name: str, scope: list[Level], records: list[Record], corrected: list[Record]
) -> Iterator[Variant]:
    """Yield the schema changes that give the kind `name` the narrower `scope`.

    The first changes only the scope. Each of the others also replaces the kind by one kind for each value of a field.
    """
    kind, kinds = parent.kinds[name], plain(parent)["kinds"]
    yield Variant({"kinds": kinds | {name: plain(kind) | {"scope": scope}}}, [{"from": name, "to": name}])
    if name in BUILT_IN_KINDS:
        return
    others = {other: definition for other, definition in kinds.items() if other != name}
    for field in [field for field, wanted in kind.fields.items() if wanted.required and field not in kind.slot]:
        values = sorted({str(record.fields[field]) for record in records})
        can_name = all(value.isidentifier() and len(value) < 100 and value not in parent.kind_names for value in values)
        if can_name and 1 < len(values) <= _MOST_PARTS:
            # A kind that nobody ever corrects is a log of events, not state, so it gets no slot.
            parts = {v: _part(kind, field, v, scope, any(r.fields[field] == v for r in corrected)) for v in values}
            retrieval = plain(parent.retrieval)
            if weight := retrieval.get("weights", {}).pop(name, None):
                retrieval["weights"] |= dict.fromkeys(values, weight)
            rules = [{"from": name, "to": value, "when": {field: value}} for value in values]
            yield Variant({"kinds": others | parts, "retrieval": retrieval}, rules)


def _part(kind: Kind, field: str, value: str, scope: list[Level], is_state: bool) -> dict[str, Any]:
    fields = {name: plain(wanted) for name, wanted in kind.fields.items() if name != field}
    matching = [rule for rule in kind.write if rule.when.get(field, value) == value]
    write = [plain(rule) | {"when": rule.when | {field: value}} for rule in matching]
    return {"scope": scope, "fields": fields, "slot": kind.slot if is_state else [], "write": write}


def _skill_ideas(parent: Schema, traces: list[Trace]) -> Iterator[Idea]:
    """Yield an idea for a new skill wherever several successful traces took the same steps."""
    repeats, named = defaultdict(list), Counter[str]()
    for trace in traces:
        known = any(shows_skill(trace, skill) for skill in parent.skills.values())
        if trace.outcome == "success" and len(trace.steps) > 1 and not known:
            repeats[tuple(trace.steps)].append(trace)
    for steps, group in repeats.items():
        first = group[0]
        name = "_".join(re.findall(r"\w+", (first.goal or " ".join(steps)).lower()))[:60]
        if len(group) >= _REPEATS and name and name not in parent.skills:
            shared = {key: value for key, value in first.given.items() if all(t.given.get(key) == value for t in group)}
            levels = [level for level in LEVELS[1:] if all(level in trace.scope for trace in group)]
            skill = Skill(description=first.goal or name, steps=list(steps), preconditions=shared, scope=levels)
            skills = plain(parent).get("skills", {}) | {name: plain(skill)}
            cited = [f"{trace.id}#{[event.type for event in trace.events].index('action')}" for trace in group]
            why = f"{len(group)} successful traces took the same {len(steps)} steps."
            # One goal can be reached in several ways, and each needs its own name.
            named[name] += 1
            way = f"-{named[name]}" if named[name] > 1 else ""
            yield Idea(f"skill-{name}{way}", "add_skill_contract", why, cited, [Variant({"skills": skills})])


def _threshold_idea(parent: Schema, traces: list[Trace], written: list[Written]) -> Idea:
    """Return an idea to lower `min_confidence`, if it hides records that repeated empty searches would have found."""
    empty = defaultdict(list)
    for name, (_, event) in events_of(traces).items():
        if "empty_search" in event.data:
            empty[plain_value(event.data["empty_search"])].append(name)
    withheld = [w for w in written if w.record.confidence < parent.retrieval.min_confidence]
    needed, evidence = set[float](), list[str]()
    for query, cited in empty.items():
        confidences = {w.record.confidence for w in withheld if set(query_terms(query)) & set(text_terms(w.body))}
        if len(cited) >= _REPEATS and confidences:
            needed, evidence = needed | confidences, evidence + cited
    limits = sorted(needed, reverse=True)[:_MOST_PARTS]
    variants = [Variant({"retrieval": plain(parent.retrieval) | {"min_confidence": least}}) for least in limits]
    why = "Repeated searches found nothing, while records with their words were withheld for low confidence."
    return Idea("lower-min-confidence", "change_policy", why, evidence, variants)
