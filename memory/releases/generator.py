"""Finding candidates in traces. Variants are tried on the validation cases, and never on the held-out ones."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations, count
from typing import Any

from memory.ledger.progress import Progress
from memory.records.record import Record, plain_value
from memory.records.rules import Rules
from memory.records.schema import BUILT_IN_KINDS, LEVELS, Kind, Schema, Skill
from memory.records.sources import plain
from memory.records.traces import Trace, Written, records_of, shows_skill
from memory.releases.definitions import Case, Concept, Policy, Proposed, events_of
from memory.releases.replay import Journal, side_of
from memory.releases.scratch import scratch_store
from memory.text.terms import query_terms, text_terms

_REPEATS, _MOST_PARTS, _MOST_CITED = 3, 4, 12


@dataclass(frozen=True)
class _Idea:
    name: str
    change: Concept
    rationale: str
    evidence: list[str]
    variants: list[tuple[dict[str, Any], list[dict[str, Any]]]]
    """Simplest first: the parts of the schema that change, and the transform's rules."""


def generate(
    parent: Schema,
    traces: list[Trace],
    cases: list[Case],
    policy: Policy,
    taken: Collection[str],
    journal: Journal,
    progress: Progress,
) -> list[Proposed]:
    """Of each idea, the simplest variant that passes the most cases, if that is more than the parent passes."""
    written = [item for trace in traces for item in records_of(trace, parent)]
    ideas = [*_splits(parent, traces, written), *_skills(parent, traces), *_thresholds(parent, traces, written)]
    stem, number = re.findall(r"^(.*?)([0-9]{0,9})$", parent.version)[0]
    names = (f"{stem}{n}" if number else f"{stem}.{n}" for n in count(int(number or 0) + 1))
    versions, total, tried, found = (
        (name for name in names if name not in taken),
        sum(len(i.variants) for i in ideas) + 1,
        count(1),
        [],
    )
    with scratch_store() as scratch:

        def passes(key: str, schema: Schema) -> int:
            def work() -> int:
                side = side_of(scratch, schema, traces, policy, journal)
                return sum(side.answer(case).stage is None for case in cases)

            passed = int(journal.remember(f"variant {key}", work))
            progress(next(tried), total)
            return passed

        before = passes("parent", parent)
        for idea in ideas:
            schemas = [plain(parent) | parts | {"parent": parent.version} for parts, _ in idea.variants]
            scores = [passes(f"{idea.name} {n}", Schema.model_validate(schema)) for n, schema in enumerate(schemas)]
            if (best := max(scores)) > before:
                chosen, result = (
                    scores.index(best),
                    f"It passes {best} of {len(cases)} validation cases, and the parent {before}.",
                )
                about = {"name": idea.name, "change": idea.change, "rationale": f"{idea.rationale} {result}"}
                parts = {
                    "schema": schemas[chosen] | {"version": next(versions)},
                    "transform": {"rules": idea.variants[chosen][1]},
                }
                found.append(Proposed.model_validate(about | parts | {"evidence": idea.evidence[:_MOST_CITED]}))
    return found


def _splits(parent: Schema, traces: list[Trace], written: list[Written]) -> Iterator[_Idea]:
    """Where one slot holds values that conflict by a scope which the kind ignores, and someone had to step in."""
    events, rules = events_of(traces), Rules(parent)
    for name, kind in parent.kinds.items():
        records, slots = [w.record for w in written if w.record.kind == name and not w.record.skill], defaultdict(list)
        for record in records if kind.slot else []:
            slots[tuple(record.keys[field] for field in rules.slot_of(record))].append(record)
        levels, evidence = set[str](), dict[str, None]()
        for group in slots.values():
            strong = [record for record in group if events[record.event][1].is_strong]
            for one, other in ((one, other) for one in strong for other in group):
                apart = {
                    level
                    for level in one.learned_in.keys() & other.learned_in.keys()
                    if one.learned_in[level] != other.learned_in[level]
                }
                if apart and any(one.keys.get(field) != other.keys.get(field) for field in kind.fields):
                    levels, evidence[one.event] = levels | apart, None
        if levels:
            known = [level for level in LEVELS if level in levels and all(level in r.learned_in for r in records)]
            corrected = [record for record in records if events[record.event][1].type == "user_correction"]
            scopes = [
                [lv for lv in LEVELS if lv in (*kind.scope, *more)]
                for size in range(len(known))
                for more in combinations(known, size + 1)
            ]
            variants = [v for scope in scopes for v in _ways_to_split(parent, name, scope, records, corrected)]
            why = f"Slots of {name} hold values that conflict by {' or '.join(known)}, which its scope leaves out."
            yield from (
                [_Idea(f"split-{name.replace('_', '-')}"[:100], "split_slot", why, list(evidence), variants)]
                if variants
                else []
            )


def _ways_to_split(
    parent: Schema, name: str, scope: list[Any], records: list[Record], corrected: list[Record]
) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """The kind narrowed, or parted by a field with few values, which then name the parts."""
    kind, kinds = parent.kinds[name], plain(parent)["kinds"]
    yield {"kinds": kinds | {name: plain(kind) | {"scope": scope}}}, [{"from": name, "to": name}]
    for field in (
        []
        if name in BUILT_IN_KINDS
        else [f for f, wanted in kind.fields.items() if wanted.required and f not in kind.slot]
    ):
        values = sorted({str(record.fields[field]) for record in records})
        if 1 < len(values) <= _MOST_PARTS and all(
            v.isidentifier() and len(v) < 100 and v not in parent.kind_names for v in values
        ):
            # What nobody ever corrects is a log of events, and no piece of state.
            parts = {v: _part(kind, field, v, scope, any(r.fields[field] == v for r in corrected)) for v in values}
            retrieval = plain(parent.retrieval)
            if weight := retrieval.get("weights", {}).pop(name, None):
                retrieval["weights"] |= dict.fromkeys(values, weight)
            rules = [{"from": name, "to": value, "when": {field: value}} for value in values]
            yield {"kinds": {n: k for n, k in kinds.items() if n != name} | parts, "retrieval": retrieval}, rules


def _part(kind: Kind, field: str, value: str, scope: list[Any], is_state: bool) -> dict[str, Any]:
    fields = {name: plain(wanted) for name, wanted in kind.fields.items() if name != field}
    write = [
        plain(rule) | {"when": rule.when | {field: value}}
        for rule in kind.write
        if rule.when.get(field, value) == value
    ]
    return {"scope": scope, "fields": fields, "slot": kind.slot if is_state else [], "write": write}


def _skills(parent: Schema, traces: list[Trace]) -> Iterator[_Idea]:
    """Where successful traces repeat the same steps."""
    repeats = defaultdict(list)
    for trace in traces:
        if (
            trace.outcome == "success"
            and len(trace.steps) > 1
            and not any(shows_skill(trace, s) for s in parent.skills.values())
        ):
            repeats[tuple(trace.steps)].append(trace)
    for steps, group in repeats.items():
        name = "_".join(re.findall(r"\w+", (group[0].goal or " ".join(steps)).lower()))[:60]
        if len(group) >= _REPEATS and name and name not in parent.skills:
            shared = {
                key: value for key, value in group[0].given.items() if all(t.given.get(key) == value for t in group)
            }
            levels = [level for level in LEVELS[1:] if all(level in trace.scope for trace in group)]
            skill = Skill(description=group[0].goal or name, steps=list(steps), preconditions=shared, scope=levels)
            cited = [f"{t.id}#{next(i for i, e in enumerate(t.events) if e.type == 'action')}" for t in group]
            why, skills = (
                f"{len(group)} successful traces took the same {len(steps)} steps.",
                plain(parent).get("skills", {}),
            )
            yield _Idea(
                f"skill-{name}", "add_skill_contract", why, cited, [({"skills": skills | {name: plain(skill)}}, [])]
            )


def _thresholds(parent: Schema, traces: list[Trace], written: list[Written]) -> Iterator[_Idea]:
    """Where the same search keeps finding nothing, while a record with its words is withheld for low confidence."""
    empty = defaultdict(list)
    for name, (_, event) in events_of(traces).items():
        if "empty_search" in event.data:
            empty[plain_value(event.data["empty_search"])].append(name)
    doubted = [w for w in written if w.record.confidence < parent.retrieval.min_confidence]
    needed, evidence = set[float](), list[str]()
    for query, cited in empty.items():
        found = {w.record.confidence for w in doubted if set(query_terms(query)) & set(text_terms(w.body))}
        if len(cited) >= _REPEATS and found:
            needed, evidence = needed | found, evidence + cited
    if needed:
        policies = [
            plain(parent.retrieval) | {"min_confidence": least} for least in sorted(needed, reverse=True)[:_MOST_PARTS]
        ]
        why = "Repeated searches found nothing, while records with their words were withheld for low confidence."
        yield _Idea("lower-min-confidence", "change_policy", why, evidence, [({"retrieval": p}, []) for p in policies])
