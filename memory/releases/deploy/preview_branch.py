"""Manages a candidate's preview branch, which shows main as it would be after the release. Only Pastview writes it."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet

from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.branches.exchange import propose_branch
from memory.branches.lifecycle import create_branch, delete_branch, require_branch
from memory.core.messages import Message
from memory.db.locks import LockSpace, locked
from memory.ledger.batch import commit_requested
from memory.ledger.models import Branch, Store
from memory.ledger.read.overlay import OverlayView
from memory.ledger.read.views import View, head_of, open_view
from memory.ledger.schemas import activate_schema, rules_at
from memory.ledger.worktree.lock import lock_and_sync, lock_branch
from memory.ledger.write.commit import CommitMetadata
from memory.merging.branch_diff import record_merge_base
from memory.merging.models import Proposal, State
from memory.merging.proposals.lifecycle import close
from memory.records.schema import BUILT_IN_KINDS, SKILL_KIND, Retrieval, Schema
from memory.records.transform import Transform
from memory.releases.deploy.preview_sync import mirroring_steps
from memory.releases.inputs import keep_schema, traces_in
from memory.releases.migrate.forward import migrated, new_skills, paths_of
from memory.releases.migrate.rewrite import Rewrite
from memory.releases.models import UNDER_WAY, Candidate, Stage, StoredTrace
from memory.text import versions
from memory.text.format.fields import read_document


def migrating(candidate: Candidate) -> CommitMetadata:
    message = f"Migrate to schema {candidate.release.schema.version}"
    return CommitMetadata(Action.MIGRATE, PASTVIEW.actor, PASTVIEW.source, message, {"candidate": candidate.id})


def open_copy(candidate: Candidate) -> None:
    name = f"candidate/{candidate.id}-{versions.now()}"
    branch = candidate.store.ref(create_branch(candidate.store, name, by=PASTVIEW, managed=True))
    candidate.proposal = propose_branch(branch, by=PASTVIEW, message=f"Release {candidate.name}")


def unused_copies() -> QuerySet[Branch]:
    """Return the preview branches, in any store, whose candidate is not in the shadow or the canary."""
    used = Candidate.objects.filter(stage__in=UNDER_WAY).exclude(proposal=None).values("proposal__source")
    return Branch.objects.filter(managed=True, deleted_at=None).exclude(id__in=used)


def remove_unused_copies(store: Store) -> None:
    """Delete the preview branches of candidates that were published or withdrawn, or whose shadow failed to start."""
    with locked(LockSpace.RELEASES, store.id):
        for branch in unused_copies().filter(store=store):
            with transaction.atomic():
                for proposal in Proposal.objects.filter(source=branch, state=State.OPEN):
                    Candidate.objects.filter(proposal=proposal).update(proposal=None, followed_version=0)
                    close(proposal, State.REJECTED, [], PASTVIEW, "Its shadow did not start", None)
            delete_branch(store.ref(branch), by=PASTVIEW)


def require_nothing_lost(candidate: Candidate) -> None:
    with open_view(candidate.store.main, PASTVIEW) as view:
        released(view, candidate).require_nothing_lost()


def _defers_kinds(candidate: Candidate) -> bool:
    """Return whether the canary is before its last step, so that kinds which need review stay on the old schema."""
    in_canary = candidate.stage in (Stage.CANARY, Stage.PAUSED)
    return in_canary and candidate.windows[-1]["share"] != candidate.policy.canary.steps[-1]


def _deferred_policies(candidate: Candidate, deferred: list[str]) -> dict[str, Retrieval]:
    release = candidate.release
    if not _defers_kinds(candidate) or release.parent.retrieval == release.schema.retrieval:
        return {}
    return dict.fromkeys([*candidate.policy.review_kinds, *deferred], release.parent.retrieval)


def deferred_kinds(candidate: Candidate) -> list[str]:
    """Return the kinds that stay on the old schema at the canary's current step."""
    policy, release = candidate.policy, candidate.release
    if not _defers_kinds(candidate):
        return []
    sources = {rule.source for rule in release.transform.rules if rule.to in policy.review_kinds}
    return [kind for kind in release.affected_kinds if kind in policy.review_kinds or kind in sources]


def _schema_for(candidate: Candidate, deferred: list[str]) -> Schema:
    """Return the preview branch's schema: the candidate's, with the parent's definitions of the `deferred` kinds."""
    release = candidate.release
    if not deferred:
        return release.schema
    unchanged = {*deferred, *(rule.to for rule in release.transform.rules if rule.source in deferred)}
    kinds = {name: kind for name, kind in release.schema.kinds.items() if name not in unchanged}
    kinds |= {name: kind for name, kind in release.parent.kinds.items() if name in unchanged}
    weights = {
        name: weight for name, weight in release.schema.retrieval.weights.items() if name in {*kinds, *BUILT_IN_KINDS}
    }
    return release.schema.model_copy(
        update={
            "version": f"{release.schema.version[:80]}-canary-{candidate.id}",
            "kinds": kinds,
            "skills": release.parent.skills if SKILL_KIND in deferred else release.schema.skills,
            "retrieval": release.schema.retrieval.model_copy(update={"weights": weights}),
        }
    )


def released(view: View, candidate: Candidate, deferred: Collection[str] = ()) -> Rewrite:
    """Plan everything that the release would write to main, except for records of the `deferred` kinds."""
    wanted = migrated(view, candidate.release, deferred=deferred, reviewed=True)
    return wanted if SKILL_KIND in deferred else with_skills(view, candidate, wanted)


def _traces_for_new_skills(candidate: Candidate) -> QuerySet[StoredTrace]:
    traces = StoredTrace.objects.filter(store=candidate.store, written=True)
    return traces if candidate.release.new_skills else traces.none()


def with_skills(view: View, candidate: Candidate, wanted: Rewrite, *, skip: Collection[str] = ()) -> Rewrite:
    """Add to `wanted` the records that the release's new skills make of stored traces, except at paths in `skip`."""
    learned = new_skills(candidate.release, traces_in(_traces_for_new_skills(candidate)), reviewed=True)
    skills = Rewrite({path: text for path, text in learned.items() if path not in skip})
    skills.drop_unwritable(view.store)
    taken = OverlayView(view).live_texts(skills.texts)
    wanted.lost |= skills.lost
    for path, text in skills.texts.items():
        if path not in taken:
            wanted.texts[path] = text
        elif read_document(taken[path][1]).prose.strip() != read_document(learned[path]).prose.strip():
            wanted.lost[path] = Message("A new skill would overwrite it.")
    return wanted


def _with_copies(transform: Transform, paths: set[str]) -> set[str]:
    return paths | {rule.path_for(path) for path in paths for rule in transform.rules}


def _with_originals(transform: Transform, paths: set[str]) -> set[str]:
    """Return `paths` plus the paths of the records that the transform would copy there, which need migrating again."""
    return paths | {original for path in paths for rule in transform.rules for original in rule.paths_leading_to(path)}


def follow(candidate: Candidate) -> None:
    """Sync the preview branch with main and the candidate's stage, in one batch. Call it inside `lock_candidate`."""
    preview, store, deferred = candidate.preview, candidate.store, deferred_kinds(candidate)
    schema, policies = _schema_for(candidate, deferred), _deferred_policies(candidate, deferred)
    with lock_branch(branch := require_branch(preview)):
        rules, transform = rules_at(preview), candidate.release.transform
        new_schema = rules is None or (rules.schema, rules.deferred) != (schema, policies)
        # Count the traces, since they are not written in the order of their ids.
        trace_count = 0 if SKILL_KIND in deferred else _traces_for_new_skills(candidate).count()
        new_traces = trace_count != candidate.followed_traces
        if not (new_schema or new_traces or head_of(store.main) > candidate.followed_version):
            return
        with open_view(store.main, PASTVIEW) as main:
            written = list(main.revisions().filter(data_version__gt=branch.synced_version))
            stale_paths = None if new_schema else _with_copies(transform, paths_of(written))
            if stale_paths is None:
                wanted = released(main, candidate, deferred)
            else:
                paths = _with_originals(transform, stale_paths)
                wanted = migrated(main, candidate.release, paths, deferred=deferred, reviewed=True)
                if trace_count and (new_traces or any(f"/{SKILL_KIND}/" in path for path in stale_paths)):
                    wanted = with_skills(main, candidate, wanted)
            staged = mirroring_steps(preview, written, wanted, stale_paths)

        def finish(version: int) -> None:
            record_merge_base(branch, main.version, to_main=False)
            if new_schema:
                activate_schema(preview, keep_schema(store, schema), version, deferred=policies)
            candidate.followed_version, candidate.followed_traces = main.version, trace_count
            candidate.save(update_fields=["followed_version", "followed_traces"])

        with lock_and_sync(preview, [path for revision in staged for path in revision.paths]) as states:
            commit_requested(preview, states, staged, migrating(candidate), on_commit=finish, even_if_empty=new_schema)
