"""A candidate's copy of the store: a sealed branch that takes in every live write, and migrates it."""

from collections.abc import Collection

from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.branches.exchange import propose_branch, sync_branch
from memory.branches.lifecycle import create_branch, require_branch
from memory.errors import Conflict
from memory.ledger.commit import Authorship
from memory.ledger.mirror.holding import holding_branch
from memory.ledger.models import Revision, Store
from memory.ledger.schemas import enact, rules_at
from memory.ledger.sight import Sight
from memory.ledger.views import View, ViewRequest, head_of, open_view
from memory.records.schema import BUILT_IN_KINDS, SKILL_KIND, Retrieval, Schema
from memory.releases.material import keep_schema, traces_in
from memory.releases.migrating import Rewrite, made_in, migrated, new_skills, rewrite
from memory.releases.models import Candidate, Stage, StoredTrace
from memory.sentences import Sentence
from memory.text import versions


def migrating(candidate: Candidate) -> Authorship:
    message = f"Migrate to schema {candidate.release.schema.version}"
    return Authorship(Action.MIGRATE, PASTVIEW.actor, PASTVIEW.source, message, {"candidate": candidate.id})


def open_copy(candidate: Candidate) -> None:
    name = f"candidate/{candidate.id}-{versions.now()}"
    branch = candidate.store.on(create_branch(candidate.store, name, by=PASTVIEW, sealed=True))
    candidate.proposal = propose_branch(branch, by=PASTVIEW, message=f"Release {candidate.name}")


def lost_records(candidate: Candidate) -> dict[str, Sentence]:
    with open_view(candidate.store, PASTVIEW) as view:
        return migrated(view, candidate.release).lost


def require_nothing_lost(candidate: Candidate) -> None:
    for path, reason in lost_records(candidate).items():
        raise Conflict("{path} can't be carried to the new schema. {reason}", path=path, reason=reason)


def _holds_back(candidate: Candidate) -> bool:
    """High-impact kinds stay on the old schema until the canary's last step."""
    in_canary = candidate.stage in (Stage.CANARY, Stage.PAUSED)
    return in_canary and candidate.windows[-1]["share"] != candidate.policy.canary.steps[-1]


def _held_policies(candidate: Candidate, held: list[str]) -> dict[str, Retrieval]:
    release = candidate.release
    if not _holds_back(candidate) or release.parent.retrieval == release.schema.retrieval:
        return {}
    return dict.fromkeys([*candidate.policy.review_kinds, *held], release.parent.retrieval)


def held_kinds(candidate: Candidate) -> list[str]:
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


def touched_paths(store: Store, after: int, until: int) -> set[str]:
    written = Revision.objects.filter(line_id=store.main_line_id, data_version__gt=after, data_version__lte=until)
    return {path for pair in written.values_list("path", "former_path") for path in pair if path}


def changes_to(
    target: View, main: View, candidate: Candidate, paths: Collection[str] | None, held: list[str]
) -> Rewrite:
    """What makes `target` hold just what the transform makes of `main`, at `paths` or else everywhere."""
    release = candidate.release
    wanted = migrated(main, release, paths, held=held, reviewed=True)
    places = None if paths is None else [rule.path_for(path) for path in paths for rule in release.transform.rules]
    made = {path: record for path, record in made_in(target, release, places).items() if path not in wanted.texts}
    stale = [path for path, record in made.items() if not record.skill or SKILL_KIND in held]
    # A record that was migrated in place goes back to the main line's text, and a copy goes.
    texts = Sight(main).live_texts([path for path in stale if made[path].migration.get("record") == path])
    wanted.texts |= {path: texts[path][1] if path in texts else None for path in stale}
    return wanted


def follow(candidate: Candidate) -> None:
    """Bring the copy up with the main line and with the candidate's stage. Call it inside `deciding`."""
    copy, store, held = candidate.copy, candidate.store, held_kinds(candidate)
    schema, policies, branch = _schema_for(candidate, held), _held_policies(candidate, held), require_branch(copy)
    with holding_branch(branch):
        rules = rules_at(copy)
        anew = rules is None or (rules.schema, rules.held) != (schema, policies)
        traces = StoredTrace.objects.filter(store=store, written=True)
        # They are counted, since they are not written in the order of their ids.
        teaching = traces.count() if candidate.release.new_skills and SKILL_KIND not in held else 0
        fresh = teaching != candidate.followed_traces
        if not (anew or fresh or head_of(store) > candidate.followed_version):
            return
        anew = _take_in(candidate) or anew
        version = branch.synced_version
        paths = None if anew else touched_paths(store, candidate.followed_version, version)
        with open_view(store, PASTVIEW, ViewRequest(version, include_legacy=True)) as pinned:
            main = pinned.lasting()
        skills = new_skills(candidate.release, traces_in(traces) if teaching and (fresh or anew) else [], reviewed=True)

        def plan(view: View) -> Rewrite:
            wanted = changes_to(view, main, candidate, paths, held)
            wanted.texts |= skills
            return wanted

        def put_in_force(at: int) -> None:
            enact(copy, keep_schema(store, schema), at, held=policies)

        rewrite(copy, plan, migrating(candidate), put_in_force if anew else None)
        candidate.followed_version, candidate.followed_traces = version, teaching
        candidate.save(update_fields=["followed_version", "followed_traces"])


def _take_in(candidate: Candidate) -> bool:
    """Returns whether a live write clashed with a migrated text, so that all had to go back to the main line's."""
    copy, head = candidate.copy, head_of(candidate.store)
    branch = require_branch(copy)
    sync_branch(copy, by=PASTVIEW, hold=False)
    branch.refresh_from_db()
    if branch.synced_version >= head:
        return False
    with open_view(candidate.store, PASTVIEW, ViewRequest(branch.synced_version, include_legacy=True)) as pinned:
        base = pinned.lasting()

    def unmigrated(view: View) -> Rewrite:
        paths = made_in(view, candidate.release)
        texts = Sight(base).live_texts(paths)
        return Rewrite({path: texts[path][1] if path in texts else None for path in paths})

    rewrite(copy, unmigrated, migrating(candidate))
    sync_branch(copy, by=PASTVIEW, hold=False)
    branch.refresh_from_db()
    return True
