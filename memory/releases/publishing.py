"""Putting a candidate in force on the main line, and taking it out again."""

from typing import Any

from django.db import transaction

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.branches.lifecycle import delete_branch
from memory.errors import Conflict
from memory.ledger.commit import Authorship
from memory.ledger.schemas import enact
from memory.ledger.views import View, open_view
from memory.ledger.writes import check_reason
from memory.merging import deciding, proposals
from memory.merging.models import State
from memory.records.schema import Schema, stored_schema
from memory.releases import candidates
from memory.releases.canary import require_shadowed, watch_canary
from memory.releases.copy import changes_to, follow, migrating, touched_paths
from memory.releases.material import keep_schema, published
from memory.releases.migrating import made_in, migrated, rewrite, undone
from memory.releases.models import UNDER_WAY, Candidate, Stage, Status
from memory.releases.shadow import under_way

_ABSENT: Any = object()


def mapping_in(view: View, candidate: Candidate) -> dict[str, str]:
    return {path: str(r.migration.get("record", "")) for path, r in made_in(view, candidate.release).items()}


def publish(candidate: Candidate, *, by: Caller, reason: str) -> int:
    """One batch brings the migrated records and the schema."""
    by.require_whole_store(Permission.PUBLISH)
    check_reason(reason)
    store, release = candidate.store, candidate.release
    watch_canary(store)
    with candidates.deciding(candidate):
        candidates.require_stage(candidate, Stage.READY if candidate.policy.canary.steps else Stage.SHADOW)
        require_shadowed(candidate)
        follow(candidate)
        with open_view(store, PASTVIEW) as view:
            if lost := migrated(view, release).lost:
                raise Conflict(
                    "{path} does not fit the new schema, or its new path is taken. Mend or move that first.",
                    path=lost[0],
                )
        with open_view(candidate.copy, PASTVIEW) as view:
            candidate.mapping = mapping_in(view, candidate)

        def put_in_force(version: int) -> None:
            enact(store, keep_schema(store, release.schema), version)
            candidate.status, candidate.stage, candidate.reason = Status.PUBLISHED, Stage.FULL, reason
            candidate.published_version = version
            candidate.save()

        proposal = proposals.find_proposal(store, candidate.proposal_id or 0, by=PASTVIEW)
        version = deciding.merge_release(proposal, by=by, reason=reason, also=put_in_force)
        if late := touched_paths(store, candidate.followed_version, version - 1):
            rewrite(store, lambda view: changes_to(view, view, candidate, late, []), migrating(candidate))
        delete_branch(candidate.copy, by=PASTVIEW)
    return version


def roll_back(candidate: Candidate, *, by: Caller, reason: str) -> None:
    """From the shadow, the canary or the full release. Later releases stay, unless they build on this one."""
    by.require_whole_store(Permission.PUBLISH)
    store, facts = candidate.store, {"candidate": candidate.id}
    authorship = Authorship(audit.Action.RELEASE_ROLLBACK, by.actor, by.source, check_reason(reason), facts)
    with candidates.deciding(candidate):
        candidates.require_stage(candidate, *UNDER_WAY, Stage.FULL)
        if candidate.stage != Stage.FULL:
            _withdraw(candidate, by, reason)
            return
        if other := under_way(store):
            raise Conflict("{name} is being released. Publish it or roll it back first.", name=other.name)
        schema = _schema_without(candidate)

        def take_out(version: int) -> None:
            enact(store, keep_schema(store, schema), version, withdrawn=[candidate.release.schema.version])
            candidate.stage, candidate.reason, candidate.rolled_back_version = Stage.ROLLED_BACK, reason, version
            candidate.save()

        rewrite(store, lambda view: undone(view, candidate.release, schema), authorship, take_out)
        # For what was written under the new schema while that batch was being made.
        rewrite(store, lambda view: undone(view, candidate.release, schema), authorship)


def _withdraw(candidate: Candidate, by: Caller, reason: str) -> None:
    """The main line never had it. Its copy goes, but for what tasks consumed."""
    with open_view(candidate.copy, PASTVIEW) as view:
        candidate.mapping = mapping_in(view, candidate)
    proposal = proposals.find_proposal(candidate.store, candidate.proposal_id or 0, by=PASTVIEW)
    with transaction.atomic():
        proposals.close(proposal, State.REJECTED, [], by, reason, None)
        candidate.status, candidate.stage, candidate.reason = Status.REJECTED, Stage.ROLLED_BACK, reason
        candidate.save()
        candidates.note_candidate(audit.Action.RELEASE_ROLLBACK, candidate, by, message=reason)
    delete_branch(candidate.copy, by=PASTVIEW)


def _schema_without(candidate: Candidate) -> Schema:
    """Its parent or, after later releases, today's schema with only this one's change taken out."""
    release, today = candidate.release, stored_schema(published(candidate.store).schema.source)
    names = {"version", "parent"}
    before, after, now = (schema.model_dump(exclude=names) for schema in (release.parent, release.schema, today))
    merged = _taken_out(before, after, now, "schema")
    if merged == before:
        return release.parent
    return Schema.model_validate(
        merged | {"version": f"{today.version[:80]}-undo-{candidate.id}", "parent": today.version}
    )


def _taken_out(before: Any, after: Any, today: Any, place: str) -> Any:
    if before in (after, today):
        return today
    if after == today:
        return before
    if not all(isinstance(side, dict) for side in (before, after, today)):
        raise Conflict("A later release has changed {place} too. Roll that one back first.", place=place)
    keys = dict.fromkeys([*today, *before])
    merged = {
        k: _taken_out(before.get(k, _ABSENT), after.get(k, _ABSENT), today.get(k, _ABSENT), f"{place}.{k}")
        for k in keys
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}
