"""Publishes a release candidate on main, and rolls one back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from django.db import transaction
from pydantic import ValidationError

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.core.errors import Conflict, PastviewError
from memory.core.messages import Message
from memory.ledger.batch import commit_requested
from memory.ledger.models import Store
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import View, head_of, open_view
from memory.ledger.schemas import activate_schema
from memory.ledger.write.staging import StagedRevision
from memory.merging.models import Proposal, State
from memory.merging.proposals import lifecycle
from memory.operations.base import Execution, Operation, Plan
from memory.records.schema import Schema, stored_schema
from memory.records.sources import first_fault
from memory.releases.deploy import candidates
from memory.releases.deploy.canary import close_pause_alert, require_shadowed, watch_canary
from memory.releases.deploy.catch_up import settle
from memory.releases.deploy.preview_branch import follow, released, remove_unused_copies
from memory.releases.deploy.preview_sync import newcomers
from memory.releases.deploy.shadow import require_none_under_way
from memory.releases.inputs import keep_schema, published
from memory.releases.migrate.backward import undone
from memory.releases.migrate.forward import made_in
from memory.releases.migrate.rewrite import LockedRewrite, Rewrite, lock_rewrite, steps_in
from memory.releases.models import UNDER_WAY, Candidate, Stage, Status

_ABSENT: Any = object()


@dataclass(frozen=True)
class ReleasePlan(Plan):
    """What publishing a release, or rolling it back, does to main."""

    schema: str
    """The version of the schema that is in force afterwards."""
    staged: Sequence[StagedRevision] = ()
    lost: Mapping[str, str] = field(default_factory=dict)
    """Maps a path to why its record does not fit `schema`. Any blocks publishing; a rollback leaves them alone."""
    warnings: Sequence[str] = ()
    withdraws: bool = False
    """The candidate is rolled back before it was published, so main does not change."""

    @property
    def files(self) -> list[StagedRevision]:
        return sorted(self.staged, key=lambda file: file.path)

    def identity(self) -> object:
        files = [[file.path, file.base, file.deleted, file.text] for file in self.files]
        return [self.schema, self.withdraws, files, sorted(self.lost)]


@dataclass(frozen=True)
class _ReleaseOperation(Operation[ReleasePlan]):
    candidate: Candidate

    permission = Permission.PUBLISH
    whole_store = True

    def _commit(
        self,
        execution: Execution[ReleasePlan],
        action: audit.Action,
        schema: Schema,
        locked: LockedRewrite,
        activate: Callable[[int], None],
    ) -> ReleasePlan:
        """Check the locked rewrite against the preview, and commit it together with what `activate` writes."""
        plan = execution.check(ReleasePlan(schema.version, locked.staged, locked.wanted.lost, head=locked.head))
        head = commit_requested(
            self.candidate.store.main,
            locked.states,
            locked.staged,
            execution.metadata(action, candidate=self.candidate.id),
            expected_head=execution.expected_head,
            on_commit=activate,
            even_if_empty=True,
        )
        return replace(plan, head=head)


class Publish(_ReleaseOperation):
    """Commit the migrated records and the new schema to main, as one batch."""

    def plan(self, by: Caller) -> ReleasePlan:
        # A preview works from the shadow on, so that an owner sees early what stands in the way.
        candidates.require_stage(self.candidate, *UNDER_WAY)
        store, schema = self.candidate.store, self.candidate.release.schema
        with open_view(store.main, PASTVIEW) as view:
            wanted = released(view, self.candidate)
            staged = steps_in(view, wanted)
            return ReleasePlan(schema.version, staged, wanted.lost, _warnings(store, wanted), head=view.head)

    def apply(self, execution: Execution[ReleasePlan]) -> ReleasePlan:
        candidate, store, schema = self.candidate, self.candidate.store, self.candidate.release.schema

        def activate(version: int) -> None:
            activate_schema(store.main, keep_schema(store, schema), version)
            lifecycle.close(_proposal_of(candidate), State.MERGED, [], execution.by, execution.reason, version)
            candidate.status, candidate.stage, candidate.reason = Status.PUBLISHED, Stage.FULL, execution.reason
            candidate.published_version, candidate.followed_version = version, locked.first_version
            candidate.mapping = locked.wanted.mapping
            candidate.save()

        watch_canary(store)
        with candidates.lock_candidate(candidate):
            candidates.require_stage(candidate, candidate.last_stage)
            require_shadowed(candidate)
            follow(candidate)
            with lock_rewrite(store.main, self._migration, postponing=True) as locked:
                plan = self._commit(execution, audit.Action.RELEASE, schema, locked, activate)
            return replace(plan, lost=_try_to_settle(candidate), warnings=_warnings(store, locked.wanted))

    def _migration(self, view: View) -> Rewrite:
        wanted = released(view, self.candidate)
        wanted.require_nothing_lost()
        wanted.memories = newcomers(self.candidate.preview, wanted)
        return wanted


class RollBackRelease(_ReleaseOperation):
    """Withdraw a candidate from the shadow or the canary, or undo its release if no later release builds on it."""

    def plan(self, by: Caller) -> ReleasePlan:
        candidate, main = self.candidate, self.candidate.store.main
        candidates.require_stage(candidate, *UNDER_WAY, Stage.FULL)
        if candidate.stage != Stage.FULL:
            return ReleasePlan(candidate.release.parent.version, withdraws=True, head=head_of(main))
        schema = _schema_without(candidate)
        with open_view(main, by) as view:
            wanted = self._undoing(schema, view)
            return ReleasePlan(schema.version, steps_in(view, wanted), wanted.lost, head=view.head)

    def apply(self, execution: Execution[ReleasePlan]) -> ReleasePlan:
        candidate, store = self.candidate, self.candidate.store

        def activate(version: int) -> None:
            withdrawn = [candidate.release.schema.version]
            activate_schema(store.main, keep_schema(store, schema), version, withdrawn=withdrawn)
            candidate.stage, candidate.reason = Stage.ROLLED_BACK, execution.reason
            candidate.rolled_back_version, candidate.followed_version = version, locked.first_version
            candidate.save()

        with candidates.lock_candidate(candidate):
            candidates.require_stage(candidate, *UNDER_WAY, Stage.FULL)
            if candidate.stage != Stage.FULL:
                plan = execution.checked_plan()
                _withdraw(candidate, execution.by, execution.reason)
                return plan
            _try_to_settle(candidate)
            schema = _schema_without(candidate)
            with lock_rewrite(store.main, partial(self._undoing, schema), postponing=True) as locked:
                plan = self._commit(execution, audit.Action.RELEASE_ROLLBACK, schema, locked, activate)
            return replace(plan, lost=locked.wanted.lost | _try_to_settle(candidate))

    def _undoing(self, schema: Schema, view: View) -> Rewrite:
        return undone(view, self.candidate.release, schema, self.candidate.published_version or 0)


def _warnings(store: Store, wanted: Rewrite) -> list[Message]:
    """Return a warning if protected records would get migrated copies that are not protected."""
    protection = store.protection
    originals = readable_texts(wanted.sources.values() if protection else [])
    exposed = [
        path
        for path, source in wanted.sources.items()
        if protection.covers([source.path], [originals.get(source.id)])
        and not protection.covers([path], [wanted.texts[path]])
    ]
    warning = Message(
        "Protected records get copies that are not protected: {count:,}, such as {path}. "
        "Protect their new path or kind in the store's settings.",
        count=len(exposed),
        path=min(exposed, default=""),
    )
    return [warning] if exposed else []


def _proposal_of(candidate: Candidate) -> Proposal:
    return lifecycle.find_proposal(candidate.store, candidate.proposal_id or 0, by=PASTVIEW)


def _try_to_settle(candidate: Candidate) -> dict[str, Message]:
    """Call `settle` and return its result. Ignore a failure, which must not fail the release, since a job retries."""
    try:
        return settle(candidate)
    except PastviewError:
        return {}


def _withdraw(candidate: Candidate, by: Caller, reason: str) -> None:
    """Reject a candidate that never reached main, and delete its preview branch, except for texts that tasks read."""
    with open_view(candidate.preview, PASTVIEW) as view:
        made = made_in(view, candidate.release)
    candidate.mapping = {path: str(record.migration.get("record", "")) for path, record in made.items()}
    proposal = _proposal_of(candidate)
    with transaction.atomic():
        lifecycle.close(proposal, State.REJECTED, [], by, reason, None)
        candidate.status, candidate.stage, candidate.reason = Status.REJECTED, Stage.ROLLED_BACK, reason
        candidate.save()
        candidates.note_candidate(audit.Action.RELEASE_ROLLBACK, candidate, by, message=reason)
        close_pause_alert(candidate)
    remove_unused_copies(candidate.store)


def _schema_without(candidate: Candidate) -> Schema:
    """Return the schema to roll back to: the current one with only this candidate's change undone."""
    require_none_under_way(candidate.store)
    release, today = candidate.release, stored_schema(published(candidate.store).schema.source)
    names = {"version", "parent"}
    before, after, now = (schema.model_dump(exclude=names) for schema in (release.parent, release.schema, today))
    merged = _taken_out(before, after, now, "schema")
    _require_not_copied(candidate)
    if merged == before:
        return release.parent
    lineage = {"version": f"{today.version[:80]}-undo-{candidate.id}", "parent": today.version}
    try:
        return Schema.model_validate(merged | lineage)
    except ValidationError as error:
        raise _changed_later(".".join(map(str, ["schema", *first_fault(error)[0]]))) from None


def _require_not_copied(candidate: Candidate) -> None:
    """Raise Conflict if a later release has copied this one's records, since the rollback would miss those copies."""
    written = {rule.to for rule in candidate.release.transform.rules}
    releases = Candidate.objects.filter(store=candidate.store, stage=Stage.FULL).select_related("parent")
    for later in releases.filter(published_version__gt=candidate.published_version or 0):
        for rule in later.release.transform.rules:
            if rule.source in written and not rule.in_place:
                raise _changed_later(f"schema.kinds.{rule.source}")


def _changed_later(place: str) -> Conflict:
    return Conflict("A later release has changed {place} too. Roll that one back first.", place=place)


def _taken_out(before: Any, after: Any, today: Any, place: str) -> Any:
    """Return the value `today` with the change from `before` to `after` undone. Raise if it changed again since."""
    if before == after:
        return today
    if after == today:
        return before
    if not all(isinstance(side, dict) for side in (before, after, today)):
        raise _changed_later(place)
    keys = dict.fromkeys([*today, *before])
    merged = {
        k: _taken_out(before.get(k, _ABSENT), after.get(k, _ABSENT), today.get(k, _ABSENT), f"{place}.{k}")
        for k in keys
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}
