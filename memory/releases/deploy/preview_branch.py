"""A candidate's copy of the store: a sealed branch that holds what its release would make of the main line."""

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
    """The copies, in any store, whose candidate is not in the shadow or the canary."""
    used = Candidate.objects.filter(stage__in=UNDER_WAY).exclude(proposal=None).values("proposal__source")
    return Branch.objects.filter(managed=True, deleted_at=None).exclude(id__in=used)


def remove_unused_copies(store: Store) -> None:
    """Delete the copy of a candidate that was published or withdrawn, or whose shadow failed to start."""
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


def _holds_back(candidate: Candidate) -> bool:
    """High-impact kinds stay on the old schema until the canary's last step."""
    in_canary = candidate.stage in (Stage.CANARY, Stage.PAUSED)
    return in_canary and candidate.windows[-1]["share"] != candidate.policy.canary.steps[-1]


def _held_policies(candidate: Candidate, held: list[str]) -> dict[str, Retrieval]:
    release = candidate.release
    if not _holds_back(candidate) or release.parent.retrieval == release.schema.retrieval:
        return {}
    return dict.fromkeys([*candidate.policy.review_kinds, *held], release.parent.retrieval)


def deferred_kinds(candidate: Candidate) -> list[str]:
    policy, release = candidate.policy, candidate.release
    if not _holds_back(candidate):
        return []
    sources = {rule.source for rule in release.transform.rules if rule.to in policy.review_kinds}
    return [kind for kind in release.affected_kinds if kind in policy.review_kinds or kind in sources]


def _schema_for(candidate: Candidate, held: list[str]) -> Schema:
    release = candidate.release
    if not held:
        return release.schema
    waiting = {*held, *(rule.to for rule in release.transform.rules if rule.source in held)}
    kinds = {name: kind for name, kind in release.schema.kinds.items() if name not in waiting}
    kinds |= {name: kind for name, kind in release.parent.kinds.items() if name in waiting}
    weights = {
        name: weight for name, weight in release.schema.retrieval.weights.items() if name in {*kinds, *BUILT_IN_KINDS}
    }
    return release.schema.model_copy(
        update={
            "version": f"{release.schema.version[:80]}-canary-{candidate.id}",
            "kinds": kinds,
            "skills": release.parent.skills if SKILL_KIND in held else release.schema.skills,
            "retrieval": release.schema.retrieval.model_copy(update={"weights": weights}),
        }
    )


def released(view: View, candidate: Candidate, held: Collection[str] = ()) -> Rewrite:
    """All that the release writes over the main line, but for the kinds that are `held`."""
    wanted = migrated(view, candidate.release, held=held, reviewed=True)
    return wanted if SKILL_KIND in held else with_skills(view, candidate, wanted)


def _teaching(candidate: Candidate) -> QuerySet[StoredTrace]:
    traces = StoredTrace.objects.filter(store=candidate.store, written=True)
    return traces if candidate.release.new_skills else traces.none()


def with_skills(view: View, candidate: Candidate, wanted: Rewrite, *, but: Collection[str] = ()) -> Rewrite:
    """Add the records that the release's new skill contracts make of the written traces, except at the paths `but`."""
    learned = new_skills(candidate.release, traces_in(_teaching(candidate)), reviewed=True)
    skills = Rewrite({path: text for path, text in learned.items() if path not in but})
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
    """A write at the path of a record's copy takes that path or frees it, so the record is migrated again too."""
    return paths | {found for path in paths for rule in transform.rules for found in rule.paths_leading_to(path)}


def follow(candidate: Candidate) -> None:
    """Bring the copy up with the main line and with the candidate's stage, in one batch. Call it inside `deciding`."""
    copy, store, held = candidate.copy, candidate.store, deferred_kinds(candidate)
    schema, policies, branch = _schema_for(candidate, held), _held_policies(candidate, held), require_branch(copy)
    with lock_branch(branch):
        rules, transform = rules_at(copy), candidate.release.transform
        anew = rules is None or (rules.schema, rules.held) != (schema, policies)
        # They are counted, since they are not written in the order of their ids.
        teaching = 0 if SKILL_KIND in held else _teaching(candidate).count()
        fresh = teaching != candidate.followed_traces
        if not (anew or fresh or head_of(store.main) > candidate.followed_version):
            return
        with open_view(store.main, PASTVIEW) as main:
            written = list(main.revisions().filter(data_version__gt=branch.synced_version))
            doubted = None if anew else _with_copies(transform, paths_of(written))
            if doubted is None:
                wanted = released(main, candidate, held)
            else:
                wanted = migrated(
                    main, candidate.release, _with_originals(transform, doubted), held=held, reviewed=True
                )
                if teaching and (fresh or any(f"/{SKILL_KIND}/" in path for path in doubted)):
                    wanted = with_skills(main, candidate, wanted)
            steps = mirroring_steps(copy, written, wanted, doubted)

        def finish(version: int) -> None:
            record_merge_base(branch, main.version, to_main=False)
            if anew:
                activate_schema(copy, keep_schema(store, schema), version, held=policies)
            candidate.followed_version, candidate.followed_traces = main.version, teaching
            candidate.save(update_fields=["followed_version", "followed_traces"])

        with lock_and_sync(copy, [path for step in steps for path in step.paths]) as slots:
            commit_requested(copy, slots, steps, migrating(candidate), also=finish, even_if_empty=anew)
