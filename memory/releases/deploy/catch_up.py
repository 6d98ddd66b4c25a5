"""Migrates the records that were written while a release or its rollback was being committed.

Writers are not blocked during a release, so their late writes are converted afterwards, in a second batch.
"""

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce

from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.core.messages import Message
from memory.ledger.models import Revision
from memory.ledger.read.views import View
from memory.ledger.schemas import rules_at
from memory.ledger.write.commit import CommitMetadata
from memory.records.schema import SKILL_KIND
from memory.releases.deploy.preview_branch import migrating, remove_unused_copies, with_skills
from memory.releases.migrate.backward import undone
from memory.releases.migrate.forward import made_in, migrated, paths_of
from memory.releases.migrate.rewrite import Rewrite, rewrite
from memory.releases.models import Candidate


def unsettled() -> QuerySet[Candidate]:
    """Return the candidates for which `settle` has yet to convert concurrent writes, as after a crash."""
    return Candidate.objects.alias(at=Coalesce("rolled_back_version", "published_version")).filter(
        followed_version__lt=F("at")
    )


def settle(candidate: Candidate) -> dict[str, Message]:
    """Convert the records that were written during the release or rollback. Call it inside `lock_candidate`.

    Return a dict from path to why that record could not be converted. Each reason is also saved on its revision.
    """
    store, version = candidate.store, candidate.rolled_back_version or candidate.published_version or 0
    if candidate.followed_version >= version or not (rules := rules_at(store.main, version)):
        return {}
    meanwhile, plans = range(candidate.followed_version + 1, version), [Rewrite()]
    late = Revision.objects.filter(branch_id=store.main_branch_id, data_version__range=(meanwhile.start, version - 1))

    def plan(view: View) -> Rewrite:
        if candidate.rolled_back_version:
            wanted = undone(view, candidate.release, rules.schema, candidate.published_version or 0, meanwhile)
        else:
            wanted = _migrated_again(view, candidate, paths_of(late), version)
        plans.append(wanted)
        return wanted

    if late.exists() or (candidate.release.new_skills and not candidate.rolled_back_version):
        rewrite(store.main, plan, _rolling_back(candidate) if candidate.rolled_back_version else migrating(candidate))
    lost = plans[-1].lost
    for path, reason in lost.items():
        late.filter(path=path, problem="").update(problem=f"It does not fit schema {rules.schema.version}: {reason}")
    if not candidate.rolled_back_version:
        gone = {path for path, text in plans[-1].texts.items() if text is None}
        candidate.mapping = {new: old for new, old in candidate.mapping.items() if new not in gone} | plans[-1].mapping
    candidate.followed_version = version
    candidate.save(update_fields=["followed_version", "mapping"])
    remove_unused_copies(store)
    return lost


def _rolling_back(candidate: Candidate) -> CommitMetadata:
    facts = {"candidate": candidate.id}
    return CommitMetadata(Action.RELEASE_ROLLBACK, PASTVIEW.actor, PASTVIEW.source, candidate.reason, facts)


def _migrated_again(view: View, candidate: Candidate, paths: set[str], published: int) -> Rewrite:
    """Plan the migration of `paths`, replacing or deleting any unedited copy that was made from an outdated text."""
    release = candidate.release
    untouched = set(view.memories().filter(data_version=published).values_list("path", flat=True))
    made = made_in(view, release, untouched)
    sources = {path: record.migration.get("record") for path, record in made.items()}
    outdated = {path for path, source in sources.items() if source in paths and source != path}
    wanted = migrated(view, release, paths, reviewed=True, replacing=outdated)
    for path, source in list(wanted.sources.items()):
        # It was written again under the new schema, so keep the values that its writer chose.
        if source.path == path and source.data_version > published:
            wanted.drop(path)
    wanted.texts = dict.fromkeys(outdated) | wanted.texts
    since = view.revisions().filter(data_version__gte=published, path__contains=f"/{SKILL_KIND}/")
    return with_skills(view, candidate, wanted, skip=paths_of(since))
