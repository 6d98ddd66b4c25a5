"""Putting a candidate in force on the main line, and taking it out again."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from pydantic import ValidationError

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.core.errors import Conflict, PastviewError
from memory.core.messages import Message
from memory.ledger.batch import check_reason
from memory.ledger.models import Store
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import View, head_of, open_view
from memory.ledger.schemas import activate_schema
from memory.ledger.write.commit import CommitMetadata, require_head
from memory.merging.models import Proposal, State
from memory.merging.proposals import lifecycle
from memory.records.schema import Schema, stored_schema
from memory.records.sources import first_fault
from memory.releases.deploy import candidates
from memory.releases.deploy.canary import require_shadowed, watch_canary
from memory.releases.deploy.catch_up import settle
from memory.releases.deploy.plan import UNSEEN, Applying, Previewed, ReleasePlan, files_of
from memory.releases.deploy.preview_branch import follow, released, remove_unused_copies
from memory.releases.deploy.preview_sync import newcomers
from memory.releases.deploy.shadow import require_none_under_way
from memory.releases.inputs import keep_schema, published
from memory.releases.migrate.backward import undone
from memory.releases.migrate.forward import made_in
from memory.releases.migrate.rewrite import Rewrite, rewrite, steps_in
from memory.releases.models import UNDER_WAY, Candidate, Stage, Status

_ABSENT: Any = object()


def plan_publishing(candidate: Candidate, *, by: Caller) -> ReleasePlan:
    """From the shadow on, so that an owner sees early what stands in its way."""
    by.require_whole_store(Permission.PUBLISH)
    candidates.require_stage(candidate, *UNDER_WAY)
    with open_view(candidate.store.main, PASTVIEW) as view:
        wanted = released(view, candidate)
        return replace(_plan(view, candidate.release.schema, wanted), warnings=_warnings(view.store, wanted))


def _warnings(store: Store, wanted: Rewrite) -> list[Message]:
    """Warn of copies that agents could change without review, though their originals are protected."""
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


def _plan(view: View, schema: Schema, wanted: Rewrite) -> ReleasePlan:
    return ReleasePlan(view.head, schema.version, files_of(steps_in(view, wanted)), wanted.lost)


def _proposal_of(candidate: Candidate) -> Proposal:
    return lifecycle.find_proposal(candidate.store, candidate.proposal_id or 0, by=PASTVIEW)


def _authorship(action: audit.Action, candidate: Candidate, by: Caller, reason: str) -> CommitMetadata:
    return CommitMetadata(action, by.actor, by.source, check_reason(reason), {"candidate": candidate.id})


def publish(candidate: Candidate, *, by: Caller, reason: str, seen: Previewed = UNSEEN) -> ReleasePlan:
    """One batch brings the migrated records and the schema."""
    by.require_whole_store(Permission.PUBLISH)
    store, schema = candidate.store, candidate.release.schema
    metadata = _authorship(audit.Action.RELEASE, candidate, by, reason)
    watch_canary(store)
    with candidates.lock_candidate(candidate):
        candidates.require_stage(candidate, candidate.last_stage)
        require_shadowed(candidate)
        follow(candidate)

        def plan(view: View) -> Rewrite:
            wanted = released(view, candidate)
            wanted.require_nothing_lost()
            wanted.memories = newcomers(candidate.copy, wanted)
            return applying.note(view, wanted)

        def put_in_force(version: int) -> None:
            activate_schema(store.main, keep_schema(store, schema), version)
            lifecycle.close(_proposal_of(candidate), State.MERGED, [], by, reason, version)
            candidate.status, candidate.stage, candidate.reason = Status.PUBLISHED, Stage.FULL, reason
            candidate.published_version, candidate.followed_version = version, applying.first_version or 0
            candidate.mapping = applying.wanted.mapping
            candidate.save()

        applying = Applying(seen, schema.version)
        version = rewrite(
            store.main, plan, metadata, put_in_force, check=applying.check, expected_head=seen.head, postponing=True
        )
        lost = _try_to_settle(candidate)
        return replace(applying.plan_at(version), lost=lost, warnings=_warnings(store, applying.wanted))


def _try_to_settle(candidate: Candidate) -> dict[str, Message]:
    """A failure must not hide that the switch was made, or stop a rollback. The background worker tries again."""
    try:
        return settle(candidate)
    except PastviewError:
        return {}


def plan_rollback(candidate: Candidate, *, by: Caller) -> ReleasePlan:
    """Until it is published, a rollback changes no file."""
    by.require_whole_store(Permission.PUBLISH)
    candidates.require_stage(candidate, *UNDER_WAY, Stage.FULL)
    if candidate.stage != Stage.FULL:
        return ReleasePlan(head_of(candidate.store.main), candidate.release.parent.version, [])
    schema = _schema_without(candidate)
    with open_view(candidate.store.main, by) as view:
        return _plan(view, schema, undone(view, candidate.release, schema, candidate.published_version or 0))


def roll_back(candidate: Candidate, *, by: Caller, reason: str, seen: Previewed = UNSEEN) -> ReleasePlan:
    """From the shadow, the canary or the full release. Later releases stay, unless they build on this one."""
    by.require_whole_store(Permission.PUBLISH)
    store, metadata = candidate.store, _authorship(audit.Action.RELEASE_ROLLBACK, candidate, by, reason)
    with candidates.lock_candidate(candidate):
        candidates.require_stage(candidate, *UNDER_WAY, Stage.FULL)
        if candidate.stage != Stage.FULL:
            require_head(head_of(store.main), seen.head)
            _withdraw(candidate, by, reason)
            return ReleasePlan(head_of(store.main), candidate.release.parent.version, [])
        _try_to_settle(candidate)
        schema = _schema_without(candidate)

        def plan(view: View) -> Rewrite:
            return applying.note(view, undone(view, candidate.release, schema, candidate.published_version or 0))

        def take_out(version: int) -> None:
            activate_schema(
                store.main, keep_schema(store, schema), version, withdrawn=[candidate.release.schema.version]
            )
            candidate.stage, candidate.reason, candidate.rolled_back_version = Stage.ROLLED_BACK, reason, version
            candidate.followed_version = applying.first_version or 0
            candidate.save()

        applying = Applying(seen, schema.version)
        version = rewrite(
            store.main, plan, metadata, take_out, check=applying.check, expected_head=seen.head, postponing=True
        )
        return replace(applying.plan_at(version), lost=applying.wanted.lost | _try_to_settle(candidate))


def _withdraw(candidate: Candidate, by: Caller, reason: str) -> None:
    """The main line never had it. Its copy goes, but for what tasks consumed."""
    with open_view(candidate.copy, PASTVIEW) as view:
        made = made_in(view, candidate.release)
    candidate.mapping = {path: str(record.migration.get("record", "")) for path, record in made.items()}
    proposal = _proposal_of(candidate)
    with transaction.atomic():
        lifecycle.close(proposal, State.REJECTED, [], by, reason, None)
        candidate.status, candidate.stage, candidate.reason = Status.REJECTED, Stage.ROLLED_BACK, reason
        candidate.save()
        candidates.note_candidate(audit.Action.RELEASE_ROLLBACK, candidate, by, message=reason)
    remove_unused_copies(candidate.store)


def _schema_without(candidate: Candidate) -> Schema:
    """Its parent or, after later releases, today's schema with only this one's change taken out."""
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
    """Refuse if a later release serves copies of this one's records, which its rollback would not reach."""
    written = {rule.to for rule in candidate.release.transform.rules}
    standing = Candidate.objects.filter(store=candidate.store, stage=Stage.FULL).select_related("parent")
    for later in standing.filter(published_version__gt=candidate.published_version or 0):
        for rule in later.release.transform.rules:
            if rule.source in written and not rule.in_place:
                raise _changed_later(f"schema.kinds.{rule.source}")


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
