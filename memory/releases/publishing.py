"""Putting a candidate in force on the main line, and taking it out again."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.db import transaction
from pydantic import ValidationError

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.branches.lifecycle import delete_branch
from memory.errors import Conflict
from memory.ledger.commit import Authorship, require_head
from memory.ledger.schemas import enact
from memory.ledger.steps import Step
from memory.ledger.views import View, head_of, open_view
from memory.ledger.writes import check_reason
from memory.merging import deciding, proposals
from memory.merging.models import Proposal, State
from memory.merging.plans import plan_proposal
from memory.records.schema import Schema, stored_schema
from memory.records.sources import first_fault
from memory.releases import candidates
from memory.releases.canary import require_shadowed, watch_canary
from memory.releases.copy import (
    changes_to,
    follow,
    held_kinds,
    lost_records,
    migrating,
    require_nothing_lost,
    touched_paths,
)
from memory.releases.material import keep_schema, published, traces_in
from memory.releases.migrating import Rewrite, made_in, migrated, new_skills, rewrite, steps_in
from memory.releases.models import UNDER_WAY, Candidate, Stage, Status, StoredTrace
from memory.releases.plans import UNSEEN, Applying, Plan, Previewed, files_of
from memory.releases.shadow import require_none_under_way
from memory.releases.undoing import undone
from memory.sentences import Sentence

_ABSENT: Any = object()


def mapping_in(view: View, candidate: Candidate) -> dict[str, str]:
    return {path: str(r.migration.get("record", "")) for path, r in made_in(view, candidate.release).items()}


def plan_publishing(candidate: Candidate, *, by: Caller) -> Plan:
    """From the shadow on, so that an owner sees early what stands in its way."""
    by.require_whole_store(Permission.PUBLISH)
    with candidates.deciding(candidate):
        candidates.require_stage(candidate, *UNDER_WAY)
        follow(candidate)
        head, merge = head_of(candidate.store), plan_proposal(_proposal_of(candidate), by=PASTVIEW)
        clash = Sentence("A live write clashes with its migrated text.")
        lost = dict.fromkeys(merge.conflicts, clash) | lost_records(candidate)
        steps = {step.path: step for step in [*_steps_held_back(candidate), *merge.steps]}
        return Plan(head, candidate.release.schema.version, files_of(steps.values()), lost)


def _steps_held_back(candidate: Candidate) -> list[Step]:
    """The copy gets these only at the canary's last step."""
    if not held_kinds(candidate):
        return []
    release, traces = candidate.release, StoredTrace.objects.filter(store=candidate.store, written=True)
    skills = new_skills(release, traces_in(traces) if release.new_skills else [], reviewed=True)
    with open_view(candidate.store, PASTVIEW) as view:
        return steps_in(view, Rewrite({**migrated(view, release, reviewed=True).texts, **skills}))


def _proposal_of(candidate: Candidate) -> Proposal:
    return proposals.find_proposal(candidate.store, candidate.proposal_id or 0, by=PASTVIEW)


def publish(candidate: Candidate, *, by: Caller, reason: str, seen: Previewed = UNSEEN) -> Plan:
    """One batch brings the migrated records and the schema."""
    by.require_whole_store(Permission.PUBLISH)
    check_reason(reason)
    store, release = candidate.store, candidate.release
    watch_canary(store)
    with candidates.deciding(candidate):
        candidates.require_stage(candidate, candidate.last_stage)
        require_shadowed(candidate)
        follow(candidate)
        require_nothing_lost(candidate)
        with open_view(candidate.copy, PASTVIEW) as view:
            candidate.mapping = mapping_in(view, candidate)

        def put_in_force(version: int) -> None:
            enact(store, keep_schema(store, release.schema), version)
            candidate.status, candidate.stage, candidate.reason = Status.PUBLISHED, Stage.FULL, reason
            candidate.published_version = version
            candidate.save()

        applying = Applying(seen, release.schema.version)
        version = deciding.merge_release(
            _proposal_of(candidate),
            by=by,
            reason=reason,
            also=put_in_force,
            check=applying.check,
            expected_head=seen.head,
        )
        if late := touched_paths(store, candidate.followed_version, version - 1):
            rewrite(store, lambda view: changes_to(view, view, candidate, late, []), migrating(candidate))
        delete_branch(candidate.copy, by=PASTVIEW)
    return applying.plan_at(version)


def plan_rollback(candidate: Candidate, *, by: Caller) -> Plan:
    """Until it is published, a rollback changes no file."""
    by.require_whole_store(Permission.PUBLISH)
    candidates.require_stage(candidate, *UNDER_WAY, Stage.FULL)
    if candidate.stage != Stage.FULL:
        return Plan(head_of(candidate.store), candidate.release.parent.version, [])
    schema = _schema_without(candidate)
    with open_view(candidate.store, by) as view:
        wanted = undone(view, candidate.release, schema)
        return Plan(view.head, schema.version, files_of(steps_in(view, wanted)), wanted.lost)


def roll_back(candidate: Candidate, *, by: Caller, reason: str, seen: Previewed = UNSEEN) -> Plan:
    """From the shadow, the canary or the full release. Later releases stay, unless they build on this one."""
    by.require_whole_store(Permission.PUBLISH)
    store, facts = candidate.store, {"candidate": candidate.id}
    authorship = Authorship(audit.Action.RELEASE_ROLLBACK, by.actor, by.source, check_reason(reason), facts)
    with candidates.deciding(candidate):
        candidates.require_stage(candidate, *UNDER_WAY, Stage.FULL)
        if candidate.stage != Stage.FULL:
            require_head(head_of(store), seen.head)
            _withdraw(candidate, by, reason)
            return Plan(head_of(store), candidate.release.parent.version, [])
        schema = _schema_without(candidate)
        lost: dict[str, Sentence] = {}

        def undo(view: View, after: int = 0) -> Rewrite:
            wanted = undone(view, candidate.release, schema, after=after)
            lost.update(wanted.lost)
            return wanted

        def take_out(version: int) -> None:
            enact(store, keep_schema(store, schema), version, withdrawn=[candidate.release.schema.version])
            candidate.stage, candidate.reason, candidate.rolled_back_version = Stage.ROLLED_BACK, reason, version
            candidate.save()

        applying = Applying(seen, schema.version)
        version = rewrite(store, undo, authorship, take_out, check=applying.check, expected_head=seen.head)
        # For what was written under the new schema while that batch was being made.
        rewrite(store, partial(undo, after=version), authorship)
    return replace(applying.plan_at(version), lost=lost)


def _withdraw(candidate: Candidate, by: Caller, reason: str) -> None:
    """The main line never had it. Its copy goes, but for what tasks consumed."""
    with open_view(candidate.copy, PASTVIEW) as view:
        candidate.mapping = mapping_in(view, candidate)
    proposal = _proposal_of(candidate)
    with transaction.atomic():
        proposals.close(proposal, State.REJECTED, [], by, reason, None)
        candidate.status, candidate.stage, candidate.reason = Status.REJECTED, Stage.ROLLED_BACK, reason
        candidate.save()
        candidates.note_candidate(audit.Action.RELEASE_ROLLBACK, candidate, by, message=reason)
    delete_branch(candidate.copy, by=PASTVIEW)


def _schema_without(candidate: Candidate) -> Schema:
    """Its parent or, after later releases, today's schema with only this one's change taken out."""
    require_none_under_way(candidate.store)
    release, today = candidate.release, stored_schema(published(candidate.store).schema.source)
    names = {"version", "parent"}
    before, after, now = (schema.model_dump(exclude=names) for schema in (release.parent, release.schema, today))
    merged = _taken_out(before, after, now, "schema")
    if merged == before:
        return release.parent
    lineage = {"version": f"{today.version[:80]}-undo-{candidate.id}", "parent": today.version}
    try:
        return Schema.model_validate(merged | lineage)
    except ValidationError as error:
        raise _changed_later(".".join(map(str, ["schema", *first_fault(error)[0]]))) from None


def _changed_later(place: str) -> Conflict:
    return Conflict("A later release has changed {place} too. Roll that one back first.", place=place)


def _taken_out(before: Any, after: Any, today: Any, place: str) -> Any:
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
