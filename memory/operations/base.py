"""Previews an operation, and applies it only if it would still do what the preview showed."""

import json
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

from django.db.models import Model
from django.utils.crypto import salted_hmac

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import StaleHead
from memory.ledger.batch import check_reason
from memory.ledger.progress import Progress, no_progress
from memory.ledger.write.commit import CommitMetadata, require_head
from memory.text.encoding import sha256

_ATTEMPTS = 5


@dataclass(frozen=True, kw_only=True)
class Plan(ABC):
    """What an operation would do or, once it is applied, what it did."""

    head: int
    """The head that the plan was made at or, once it is applied, the head after it."""
    fingerprint: str = ""
    """The hash of the request and of `identity()`, which `execute` fills in. The API calls it `plan`."""

    @abstractmethod
    def identity(self) -> object:
        """Return the values that determine what would be done, in a stable order.

        Leave out the head, so that unrelated writes keep the plan valid, and anything that the caller may not see.
        """


PlanT = TypeVar("PlanT", bound=Plan)


@dataclass(frozen=True)
class Operation(ABC, Generic[PlanT]):
    """A change that can be previewed. Run it with `preview` or `execute`.

    Its fields are the request, and go into the fingerprint. Declare a choice that is made after the preview with
    `compare=False`, which leaves it out.
    """

    permission: ClassVar[Permission]
    whole_store: ClassVar[bool] = False
    """Whether to refuse a token that is restricted to a prefix or a branch."""
    needs_reason: ClassVar[bool] = True
    applies_earlier_plans: ClassVar[bool] = False
    """Whether a previewed plan can be applied without planning again. `apply` must then detect changes itself."""

    def authorize(self, by: Caller, *, dry_run: bool) -> None:
        (by.require_whole_store if self.whole_store else by.require)(self.permission)

    @abstractmethod
    def plan(self, by: Caller) -> PlanT:
        """Work out what would be done, without doing it."""

    def validate(self, plan: PlanT) -> None:
        """Refuse a request that does not fit its plan. This runs after the stale check, also in a preview."""

    @abstractmethod
    def apply(self, execution: "Execution[PlanT]") -> PlanT:
        """Take any locks, get the plan from `execution.checked_plan()`, carry it out, and return it as carried out."""


@dataclass(frozen=True)
class Execution(Generic[PlanT]):
    """One run of an operation: who runs it, why, and what they previewed."""

    operation: Operation[PlanT]
    by: Caller
    reason: str = ""
    expected_head: int | None = None
    expected_plan: PlanT | str | None = None
    progress: Progress = no_progress

    def checked_plan(self) -> PlanT:
        """Return the operation's plan, or raise StaleHead if it is not the one that was previewed."""
        expected = self.expected_plan
        reusable = expected if self.operation.applies_earlier_plans and not isinstance(expected, str) else None
        return self.check(reusable or self.operation.plan(self.by))

    def check(self, plan: PlanT) -> PlanT:
        """Fingerprint and check a plan as `checked_plan` does, for an operation that plans while it takes its locks."""
        require_head(plan.head, self.expected_head)
        plan, expected = replace(plan, fingerprint=_fingerprint(self.operation, plan)), self.expected_plan
        if (expected.fingerprint if isinstance(expected, Plan) else expected) not in (None, plan.fingerprint):
            raise StaleHead(
                "The request or its effect changed after your preview, so nothing was done. Check a new preview first."
            )
        self.operation.validate(plan)
        return plan

    def metadata(self, action: Action, **facts: object) -> CommitMetadata:
        """Return the metadata for the operation's batch. `facts` go into its audit entry."""
        return CommitMetadata(action, self.by.actor, self.by.source, self.reason, facts)


def preview(operation: Operation[PlanT], *, by: Caller) -> PlanT:
    """Return the operation's plan, with its fingerprint, and change nothing."""
    return execute(operation, by=by, dry_run=True)


def execute(
    operation: Operation[PlanT],
    *,
    by: Caller,
    reason: str = "",
    dry_run: bool = False,
    expected_head: int | None = None,
    expected_plan: PlanT | str | None = None,
    progress: Progress = no_progress,
) -> PlanT:
    """Apply the operation, and return its plan as it was carried out.

    Raise StaleHead if the head is not `expected_head`, or if the plan is not `expected_plan`: a preview or its
    fingerprint. With neither, plan again when a write gets in the way. A dry run ignores `expected_plan`.
    """
    operation.authorize(by, dry_run=dry_run)
    if dry_run:
        return Execution(operation, by, expected_head=expected_head).checked_plan()
    if operation.needs_reason:
        check_reason(reason)
    execution = Execution(operation, by, reason, expected_head, expected_plan, progress)
    if expected_head is None and expected_plan is None:
        for _ in range(_ATTEMPTS - 1):
            with suppress(StaleHead):
                return operation.apply(execution)
    return operation.apply(execution)


def _fingerprint(operation: Operation[PlanT], plan: PlanT) -> str:
    # The hash has a secret key, so that nobody can use it to test guesses of a forgotten phrase or a revision's id.
    described = json.dumps([type(operation).__name__, operation, plan.identity()], default=_as_json)
    return salted_hmac("pastview.plan", described, algorithm="sha256").hexdigest()


def _as_json(value: Any) -> object:
    if isinstance(value, Model):
        return value.pk
    if isinstance(value, bytes):
        return sha256(value)
    if isinstance(value, set):
        return sorted(value)
    if is_dataclass(value):
        return [getattr(value, member.name) for member in fields(value) if member.compare]
    raise TypeError(f"A plan's fingerprint can't include a {type(value).__name__}.")
