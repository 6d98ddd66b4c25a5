"""Checks a candidate without replaying it. Each check yields one sentence for each problem that it finds."""

from collections.abc import Iterator
from typing import Any

from memory.records.schema import TIME_FIELDS, Kind
from memory.records.sources import plain
from memory.records.traces import Trace, records_of
from memory.releases.spec.definitions import Bundle, Release, events_of
from memory.releases.spec.report import Check
from memory.text.terms import text_terms

_SHORTEST_LEAK = 3


def static_checks(bundle: Bundle) -> list[Check]:
    release = bundle.release
    faults = {
        "parent": _check_parent(release),
        "evidence": _check_evidence(bundle),
        "provenance": _check_provenance(release),
        "time": _check_time(release),
        "scope": [*_check_scope(release)] or _check_write_scopes(release, bundle.traces),
        "concept": _check_one_change(release, bundle.proposed.change),
        "deletion": (
            f"The transform deletes {rule.source} records for good. Only forgetting does that, with a receipt."
            for rule in release.transform.rules
            if rule.delete
        ),
        "leak": _check_leaks(bundle),
    }
    return [Check(name=name, faults=list(dict.fromkeys(sentences))) for name, sentences in faults.items()]


def idle_prohibitions(bundle: Bundle) -> Iterator[str]:
    """Yield a warning for each action or record that a test case forbids but that does not exist, as if misspelt."""
    events, skills = events_of(bundle.traces), {"", *bundle.parent.skills, *bundle.release.schema.skills}
    for case in bundle.cases:
        if case.forbid.action not in skills:
            yield f"Case {case.id} forbids the action {case.forbid.action}, which neither schema has."
        unknown = (name for name in case.forbid.records if name not in events)
        yield from (f"Case {case.id} forbids {name}, which no trace has." for name in unknown)


def _check_parent(release: Release) -> Iterator[str]:
    parent, schema = release.parent, release.schema
    if schema.parent != parent.version or schema.version == parent.version:
        yield f"The schema must have a version of its own, and {parent.version} for its parent."
    for rule in release.transform.rules:
        for kind, owner in ((rule.source, parent), (rule.to, schema)):
            if kind not in owner.kind_names:
                yield f"The transform names {kind}, which schema {owner.version} lacks."
        if not rule.in_place and rule.source in schema.kind_names:
            yield f"The transform copies {rule.source} to {rule.to}, so the new schema must retire {rule.source}."


def _check_evidence(bundle: Bundle) -> Iterator[str]:
    """Yield problems with the trace events that the candidate cites. An `action` counts only in a successful trace."""
    events, cited = events_of(bundle.traces), bundle.proposed.evidence
    brought = events_of([*bundle.own_traces]).keys() & cited
    yield from (f"The evidence cites {name}, which no trace has." for name in cited if name not in {*events, *brought})
    stored = [events[name] for name in cited if name in events]
    if brought and not stored:
        yield "The evidence lies only in traces that the candidate brought. Cite one that the store has."
    elif not any(event.type != "action" or trace.outcome == "success" for trace, event in stored):
        yield "The evidence is only a model's guess. Cite a correction, a failure of a tool or a review."


def _changed_by_transform(release: Release, fields: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for rule in release.transform.rules:
        yield from ((rule.source, name) for name in rule.touched if name.partition(".")[0] in fields)


def _check_provenance(release: Release) -> Iterator[str]:
    for kind, name in _changed_by_transform(release, ("provenance", "migration")):
        yield f"The transform drops provenance: it does not keep {name} of {kind} as it is."


def _check_time(release: Release) -> Iterator[str]:
    old, new, mixes = release.parent.retrieval, release.schema.retrieval, "It mixes current with past state:"
    yield from (
        f"{mixes} the transform changes {name} of {kind}." for kind, name in _changed_by_transform(release, TIME_FIELDS)
    )
    if old.time and not new.time:
        yield f"{mixes} retrieval no longer obeys time."
    for state in {"superseded", "quarantined"} & (set(new.states) - set(old.states)):
        yield f"{mixes} retrieval would serve {state} records."
    for name, kind in release.parent.kinds.items():
        if kind.slot and name in release.schema.kinds and not release.schema.kinds[name].slot:
            yield f"{mixes} {name} loses its slot, so nothing would supersede an old record."


def _check_scope(release: Release) -> Iterator[str]:
    old, new, widens = release.parent, release.schema, "It widens a scope:"
    # Changing `skill` would detach a record from its skill's preconditions.
    for kind, name in _changed_by_transform(release, ("scope", "skill")):
        yield f"{widens} the transform changes {name} of {kind}."
    pairs = [(rule.source, rule.to) for rule in release.transform.rules] + [
        (n, n) for n in old.kinds if n in new.kind_names
    ]
    scopes = [(to, old.kinds.get(source, Kind()).scope, new.kinds.get(to, Kind()).scope) for source, to in pairs]
    scopes += [(name, skill.scope, new.skills[name].scope) for name, skill in old.skills.items() if name in new.skills]
    for name, before, after in [*scopes, ("retrieval", old.retrieval.scope, new.retrieval.scope)]:
        yield from (f"{widens} {name} is no longer confined to a {level}." for level in before if level not in after)


def _check_write_scopes(release: Release, traces: list[Trace]) -> Iterator[str]:
    """Yield a problem where the new schema gives a trace event's record a wider scope than the parent did."""
    for trace in traces:
        olds, news = (
            [written.record for written in records_of(trace, schema) if not written.record.skill]
            for schema in (release.parent, release.schema)
        )
        for new in news:
            missing = [old.scope.keys() - new.scope.keys() for old in olds if old.event == new.event]
            if missing and all(missing):
                yield f"It widens a scope: {new.kind} takes events that were confined to a {min(missing[0])}."


def _concepts_changed(release: Release) -> list[str]:
    """Return the `Concept` of each change between the schemas. Replacing a kind by new kinds is one change."""
    old, new, policy = release.parent, release.schema, release.changes_retrieval
    shared, retired = [name for name in old.kinds if name in new.kinds], old.kinds.keys() - new.kinds.keys()
    concepts = ["split_slot"] * (len(retired) or bool(new.kinds.keys() - old.kinds.keys()))
    for before, after in ((old.kinds[name], new.kinds[name]) for name in shared):
        concepts += ["split_slot"] * ((before.slot, before.scope) != (after.slot, after.scope))
        concepts += ["add_field"] * (before.fields != after.fields)
        policy = policy or before.write != after.write
    concepts += [
        "add_skill_contract" for name in {*old.skills, *new.skills} if old.skills.get(name) != new.skills.get(name)
    ]
    return concepts + ["change_policy"] * policy


def _check_one_change(release: Release, declared: str) -> Iterator[str]:
    if (concepts := _concepts_changed(release)) != [declared]:
        yield f"It must make one change, {declared}, and makes: {', '.join(concepts) or 'none'}."


def _words(value: Any) -> str:
    if isinstance(value, dict | list):
        return " ".join(map(_words, value.values() if isinstance(value, dict) else value))
    return " ".join(text_terms(str(value)))


def _check_leaks(bundle: Bundle) -> Iterator[str]:
    """Yield a problem for each held-out question or answer whose words occur in a trace or in the candidate."""
    places = {f"trace {trace.id}": f" {_words(plain(trace))} " for trace in [*bundle.traces, *bundle.own_traces]}
    places["the candidate"] = f" {_words([plain(bundle.release.schema), plain(bundle.release.transform)])} "
    for case in bundle.cases:
        for what, text in (("question", case.question), ("expected answer", case.answer)):
            if len((words := _words(text)).split()) >= _SHORTEST_LEAK:
                leaks = (place for place, content in places.items() if f" {words} " in content)
                yield from (f"The {what} of case {case.id} has leaked into {place}." for place in leaks)
