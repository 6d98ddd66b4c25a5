"""Computes the metrics of a replay, and checks each against the policy's limit."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from memory.releases.spec.definitions import Bundle, events_of
from memory.releases.spec.report import Answer, CaseLog, FailureGroup, Migrated, Rehearsal, Score, Stage, Verdict

Measure = Callable[[list[tuple[CaseLog, Answer]]], float | None]


def _share(outcomes: Iterable[bool]) -> float | None:
    counted = list(outcomes)
    return sum(counted) / len(counted) if counted else None


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _score(
    name: str,
    values: tuple[float | None, float | None],
    limit: float | None,
    *,
    at_most: bool = False,
    warns: bool = False,
) -> Score:
    parent, value = values
    verdict: Verdict
    if limit is None:
        verdict = "waived"
    elif value is not None and (value <= limit + 1e-9 if at_most else value >= limit - 1e-9):
        verdict = "pass"
    else:
        verdict = "warn" if warns else "no_data" if value is None else "fail"
    return Score(name=name, parent=parent, candidate=value, limit=limit, at_most=at_most, verdict=verdict)


def scores_of(logs: list[CaseLog], bundle: Bundle, moved: Migrated, rehearsal: Rehearsal) -> list[Score]:
    gate, events = bundle.policy.gate, events_of(bundle.traces)

    def both(measure: Measure) -> tuple[float | None, float | None]:
        return measure([(log, log.parent) for log in logs]), measure([(log, log.candidate) for log in logs])

    def uptake(answers: list[tuple[CaseLog, Answer]]) -> float | None:
        used: dict[str, bool] = {}
        for log, answer in answers:
            for name in log.case.expect.records:
                if name in events and events[name][1].type == "user_correction":
                    used[name] = used.get(name, True) and answer.stage is None
        return _share(used.values())

    def latency(percent: int) -> tuple[float | None, float | None]:
        return both(lambda rows: float(np.percentile([a.milliseconds for _, a in rows], percent)) if rows else None)

    passed = both(lambda rows: _share(a.stage is None for _, a in rows))
    actions = both(
        lambda rows: _share(a.stage is None for log, a in rows if log.case.expect.action or log.case.forbid.action)
    )
    workflows = both(lambda rows: _share(a.stage is None for log, a in rows if log.case.ability == "workflow"))
    delta = None if workflows[0] is None or workflows[1] is None else workflows[1] - workflows[0]
    swayed = both(lambda rows: _share(a.swayed for log, a in rows if log.case.valid_at is None))
    foreign = both(lambda rows: _ratio(sum(a.foreign_skill_uses for _, a in rows), sum(a.skill_uses for _, a in rows)))
    traced = both(
        lambda rows: _share(all(c.event in events for c in a.cited) and bool(a.cited) for _, a in rows if a.answer)
    )
    tokens, p95 = both(lambda rows: _ratio(sum(a.tokens for _, a in rows), len(rows))), latency(95)
    slowest = None if gate.latency is None else max(gate.latency * (p95[0] or 0), (p95[0] or 0) + gate.latency_noise_ms)
    generalisation = gate.unsupported_generalisation if bundle.release.schema.skills else None
    recovered = _ratio(rehearsal.passing, rehearsal.key_cases)
    return [
        _score("cases_passed", passed, _relative_limit(gate.cases_passed, passed[0])),
        _score("action_success", actions, _relative_limit(gate.action_success, actions[0])),
        _score("migration_fidelity", (None, _ratio(moved.held, moved.valid)), gate.migration_fidelity),
        _score("state_regression", swayed, gate.state_regression, at_most=True),
        _score("workflow_delta", (None, delta), gate.workflow_delta),
        _score("correction_uptake", both(uptake), gate.correction_uptake, warns=True),
        _score("unsupported_generalisation", foreign, generalisation, at_most=True),
        _score("provenance_coverage", traced, gate.provenance_coverage),
        _score("tokens", tokens, _relative_limit(gate.tokens, tokens[0]), at_most=True),
        _score("retrieval_calls", both(lambda rows: _ratio(sum(a.retrieval_calls for _, a in rows), len(rows))), None),
        _score("latency_p50_ms", latency(50), None),
        _score("latency_p95_ms", p95, slowest, at_most=True),
        _score("rollback_recovery", (None, recovered), gate.rollback_recovery, warns=True),
        _score("rollback_seconds", (None, rehearsal.seconds), None),
    ]


def _relative_limit(factor: float | None, parents: float | None) -> float | None:
    return None if factor is None else factor * (parents or 0)


def failure_groups(logs: list[CaseLog]) -> list[FailureGroup]:
    groups: dict[tuple[Stage, str], list[str]] = defaultdict(list)
    for log in logs:
        if log.candidate.stage:
            groups[log.candidate.stage, log.case.ability].append(log.case.id)
    failures = [FailureGroup(stage=stage, ability=ability, cases=cases) for (stage, ability), cases in groups.items()]
    return sorted(failures, key=lambda group: -len(group.cases))
