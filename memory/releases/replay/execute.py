"""Runs a replay: writes the same traces under the parent schema and the candidate's, and tests both on the cases."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

from memory.ledger.models import Store
from memory.ledger.progress import Progress, no_progress
from memory.llm import chat
from memory.records.schema import Kind, Schema
from memory.records.traces import Trace, records_of
from memory.releases import llm
from memory.releases.llm import AnswerCache
from memory.releases.replay.cases import Side
from memory.releases.replay.rehearsal import compare_migration, rehearse_release, rehearse_rollback
from memory.releases.replay.scoring import failure_groups, scores_of
from memory.releases.replay.scratch_store import branch_with, index, scratch_store
from memory.releases.spec.definitions import Bundle, Case, Policy
from memory.releases.spec.report import CaseLog, Check, Report
from memory.releases.spec.static_checks import idle_prohibitions, static_checks
from memory.text import versions
from memory.text.encoding import sha256

_TIMINGS = 3


class Journal:
    """A run's intermediate results, by key. A subclass saves them, so that a run can resume after a restart."""

    def __init__(self, cache: AnswerCache | None = None) -> None:
        self.notes: dict[str, Any] = {}
        self.chat_model = llm.ChatModel(cache)

    def remember(self, key: str, work: Callable[[], Any]) -> Any:
        """Return the result stored under `key`, calling `work` to compute it if there is none yet."""
        if key not in self.notes:
            self.keep(key, work())
        return self.notes[key]

    def keep(self, key: str, value: Any) -> None:
        self.notes[key] = value

    @property
    def logs(self) -> list[CaseLog]:
        return [CaseLog.model_validate(value) for key, value in self.notes.items() if key.startswith("case ")]


def side_of(scratch: Store, schema: Schema, traces: list[Trace], policy: Policy, journal: Journal) -> Side:
    """Write and index the records that a schema makes of the traces, on a new branch. It never sees a test case."""

    def extract(name: str, kind: Kind, text: str) -> dict[str, Any] | None:
        key = sha256(json.dumps([name, kind.model_dump_json(include={"description", "fields"}), text]).encode())
        if f"unusable {key}" in journal.notes:
            return None
        try:
            extracted = journal.remember(f"fields {key}", lambda: journal.chat_model.extract(name, kind, text))
        except chat.UnusableAnswer as failure:
            journal.keep(f"unusable {key}", failure.reason)
            return None
        return cast(dict[str, Any] | None, extracted)

    written = [w for trace in traces for w in records_of(trace, schema, extract if policy.use_model else None)]
    ref = branch_with(scratch, schema, written)
    index(ref, policy.search_mode)
    # "Now" is the end of the traces, so that a run gives the same result on any day.
    ends = [
        versions.from_time(event.time or trace.time) + len(trace.events) for trace in traces for event in trace.events
    ]
    return Side(ref, schema, written, policy, max(ends, default=0), journal.chat_model)


def evaluate(bundle: Bundle, journal: Journal, progress: Progress = no_progress) -> Report:
    checks, release, policy = static_checks(bundle), bundle.release, bundle.policy
    if any(check.faults for check in checks):
        return Report(policy=policy.version, checks=checks)
    with scratch_store() as scratch:
        progress(0, total := len(bundle.cases) + 1)
        old, new = (side_of(scratch, s, bundle.traces, policy, journal) for s in (release.parent, release.schema))
        for done, case in enumerate(bundle.cases, 1):
            journal.remember(f"case {case.id}", partial(_answer_on_both_sides, case, old, new))
            progress(done, total)
        logs, (moved, misfiled) = journal.logs, compare_migration(old, new, release)
        rehearse_release(old, release)
        broken = _broken_by_the_transform(replace(old, schema=release.schema), logs, journal) if moved.changed else []
        rehearsal = rehearse_rollback(old, release, [case for case in bundle.cases if case.key])
    progress(total, total)
    overwritten = [f"The transform overwrites {path}, which a person had reviewed." for path in moved.overwritten[:10]]
    return Report(
        policy=policy.version,
        checks=[
            *checks,
            Check(name="reviewed", faults=overwritten),
            Check(name="transform", faults=[*misfiled, *broken][:10]),
            *([_check_model(logs)] if policy.use_model else []),
        ],
        warnings=[*_unusable_answers(journal), *idle_prohibitions(bundle)],
        scores=scores_of(logs, bundle, moved, rehearsal),
        regressions=[log.case.id for log in logs if log.regressed],
        overconfident=[log.case.id for log in logs if log.overconfident],
        fixed=[log.case.id for log in logs if log.parent.stage and not log.candidate.stage],
        failures=failure_groups(logs),
        migrated=moved,
        review_kinds=[kind for kind in release.affected_kinds if kind in policy.review_kinds],
        model=chat.model_name() if policy.use_model else None,
    )


def _check_model(logs: list[CaseLog]) -> Check:
    """Return a check that fails if the model's answer was unusable in most test cases under the parent schema.

    Any candidate would score as well as such a parent.
    """
    errors = [log.parent.model_error for log in logs if log.parent.model_error]
    if len(errors) <= len(logs) / 2:
        return Check(name="model", faults=[])
    return Check(name="model", faults=[f"The model gave no usable answer to most cases under the parent. {errors[0]}"])


def _unusable_answers(journal: Journal) -> Iterator[str]:
    """Yield warnings about the chat model's unusable answers.

    Failures to extract a record's fields get one warning for each distinct error. A test case gets one for each schema,
    parent or candidate, under which its answer was unusable.
    """
    reasons = Counter(reason for key, reason in journal.notes.items() if key.startswith("unusable "))
    for reason, count in reasons.items():
        yield f"No record was extracted from {count:,} of the traces' events. {reason}"
    for log in journal.logs:
        for side, answer in [("parent", log.parent), ("candidate", log.candidate)]:
            if answer.model_error:
                yield f"Case {log.case.id} fails under the {side}. {answer.model_error}"


def _answer_on_both_sides(case: Case, old: Side, new: Side) -> dict[str, Any]:
    """Answer a test case under both schemas. They are timed in turns, and the best time counts, to even out load."""
    turns = [(old.time_to_retrieve(case), new.time_to_retrieve(case)) for _ in range(_TIMINGS)]
    old_times, new_times = zip(*turns, strict=True)
    parent, candidate = old.answer(case, min(old_times)), new.answer(case, min(new_times))
    return CaseLog(case=case, parent=parent, candidate=candidate).model_dump(mode="json")


def _broken_by_the_transform(released: Side, logs: list[CaseLog], journal: Journal) -> list[str]:
    """Return a problem for each test case that passes under both schemas, but fails on migrated records."""

    def stage_of(case: Case) -> str | None:
        answer = released.answer(case)
        return answer.model_error.removesuffix(".") or answer.stage

    passed = (log.case for log in logs if log.parent.stage is None and log.candidate.stage is None)
    stages = {case.id: journal.remember(f"migrated {case.id}", partial(stage_of, case)) for case in passed}
    return [
        f"Case {name} passes under both schemas, and fails on migrated records: {s}." for name, s in stages.items() if s
    ]
