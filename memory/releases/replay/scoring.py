"""The metrics of a replay, each against the policy's limit."""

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
        return both(lambda all_: float(np.percentile([a.milliseconds for _, a in all_], percent)) if all_ else None)

    passed = both(lambda all_: _share(a.stage is None for _, a in all_))
    actions = both(
        lambda all_: _share(a.stage is None for log, a in all_ if log.case.expect.action or log.case.forbid.action)
    )
    workflows = both(lambda all_: _share(a.stage is None for log, a in all_ if log.case.ability == "workflow"))
    delta = None if workflows[0] is None or workflows[1] is None else workflows[1] - workflows[0]
    swayed = both(lambda all_: _share(a.swayed for log, a in all_ if log.case.valid_at is None))
    foreign = both(lambda all_: _ratio(sum(a.foreign_skill_uses for _, a in all_), sum(a.skill_uses for _, a in all_)))
    traced = both(
        lambda all_: _share(all(c.event in events for c in a.cited) and bool(a.cited) for _, a in all_ if a.answer)
    )
    tokens, p95 = both(lambda all_: _ratio(sum(a.tokens for _, a in all_), len(all_))), latency(95)
    slowest = None if gate.latency is None else max(gate.latency * (p95[0] or 0), (p95[0] or 0) + gate.latency_noise_ms)
    generalisation = gate.unsupported_generalisation if bundle.release.schema.skills else None
    return [
        _score("cases_passed", passed, _times(gate.cases_passed, passed[0])),
        _score("action_success", actions, _times(gate.action_success, actions[0])),
        _score("migration_fidelity", (None, _ratio(moved.held, moved.valid)), gate.migration_fidelity),
        _score("state_regression", swayed, gate.state_regression, at_most=True),
        _score("workflow_delta", (None, delta), gate.workflow_delta),
        _score("correction_uptake", both(uptake), gate.correction_uptake, warns=True),
        _score("unsupported_generalisation", foreign, generalisation, at_most=True),
        _score("provenance_coverage", traced, gate.provenance_coverage),
        _score("tokens", tokens, _times(gate.tokens, tokens[0]), at_most=True),
        _score("retrieval_calls", both(lambda all_: _ratio(sum(a.retrieval_calls for _, a in all_), len(all_))), None),
        _score("latency_p50_ms", latency(50), None),
        _score("latency_p95_ms", p95, slowest, at_most=True),
        _score(
            "rollback_recovery",
            (None, _ratio(rehearsal.passing, rehearsal.key_cases)),
            gate.rollback_recovery,
            warns=True,
        ),
        _score("rollback_seconds", (None, rehearsal.seconds), None),
    ]


def _times(factor: float | None, parents: float | None) -> float | None:
    return None if factor is None else factor * (parents or 0)


def failure_groups(logs: list[CaseLog]) -> list[FailureGroup]:
    groups: dict[tuple[Stage, str], list[str]] = defaultdict(list)
    for log in logs:
        if log.candidate.stage:
            groups[log.candidate.stage, log.case.ability].append(log.case.id)
    found = [FailureGroup(stage=stage, ability=ability, cases=cases) for (stage, ability), cases in groups.items()]
    return sorted(found, key=lambda group: -len(group.cases))
