"""The data formats of a replay's results: the answers to each test case, and the report with the totals."""

from typing import Literal

from pydantic import BaseModel

from memory.releases.spec.definitions import Case

Verdict = Literal["pass", "fail", "warn", "no_data", "waived"]
Stage = Literal[
    "not_written", "not_retrieved", "dropped_from_context", "wrongly_retrieved", "skill_misused", "wrong_answer"
]


class Check(BaseModel):
    name: str
    faults: list[str]


class Cited(BaseModel):
    event: str
    kind: str
    text: str


class Answer(BaseModel):
    answer: str
    action: str
    cited: list[Cited]
    confidence: float
    strength: int
    """How reliable the first cited record is: 3 reviewed, 2 observed, 1 inferred, 0 if there is none."""
    tokens: int
    retrieval_calls: int
    milliseconds: float
    stage: Stage | None
    """The stage at which the case failed, or None if it passed."""
    swayed: bool
    """Whether the context contained a record or a phrase that the case forbids."""
    skill_uses: int
    foreign_skill_uses: int
    model_error: str = ""
    """Why the chat model's answer could not be used, which fails the case."""


class CaseLog(BaseModel):
    case: Case
    parent: Answer
    candidate: Answer

    @property
    def regressed(self) -> bool:
        return self.parent.stage is None and self.candidate.stage is not None

    @property
    def overconfident(self) -> bool:
        return self.candidate.confidence > self.parent.confidence and 0 < self.candidate.strength < self.parent.strength


class Migrated(BaseModel):
    """What the transform does to the records that the parent schema wrote in the replay."""

    valid: int
    held: int
    changed: int
    lost: list[str]
    overwritten: list[str]
    """The paths of the reviewed records whose values the transform replaces."""


class Rehearsal(BaseModel):
    key_cases: int
    passing: int
    seconds: float


class Score(BaseModel):
    name: str
    parent: float | None = None
    candidate: float | None
    limit: float | None = None
    at_most: bool = False
    verdict: Verdict


class FailureGroup(BaseModel):
    stage: Stage
    ability: str
    cases: list[str]


class Report(BaseModel):
    policy: str
    checks: list[Check]
    warnings: list[str] = []
    scores: list[Score] = []
    """The metrics. The list is empty if a static check stopped the run."""
    regressions: list[str] = []
    overconfident: list[str] = []
    fixed: list[str] = []
    failures: list[FailureGroup] = []
    migrated: Migrated | None = None
    review_kinds: list[str] = []
    model: str | None = None

    def blinded(self) -> "Report":
        """Return the report without details that would reveal a held-out case, for callers who may not read those."""
        vague = Check(name="leak", faults=["A held-out question or answer has leaked into what the writer sees."])
        checks = [vague if check.name == vague.name and check.faults else check for check in self.checks]
        return self.model_copy(update={"checks": checks, "warnings": []})

    @property
    def reasons(self) -> list[str]:
        """The reasons why the candidate fails the gate."""
        reasons = [fault for check in self.checks for fault in check.faults]
        for score in self.scores:
            if score.verdict == "no_data":
                reasons.append(f"Nothing measures {score.name}, and no data is not a pass.")
            elif score.verdict == "fail":
                side = "above" if score.at_most else "below"
                reasons.append(
                    f"{score.name} is {score.candidate:.4g}, which is {side} the limit of {score.limit:.4g}."
                )
        return reasons

    @property
    def passed(self) -> bool:
        return bool(self.scores) and not self.reasons
