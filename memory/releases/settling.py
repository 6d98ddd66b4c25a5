"""Writers do not wait for a release or a rollback. What they wrote while its batch was made is carried over later."""

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce

from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.branches.lifecycle import delete_branch, require_branch
from memory.ledger.commit import Authorship
from memory.ledger.models import Revision
from memory.ledger.schemas import rules_at
from memory.ledger.views import View
from memory.releases.copy import migrating
from memory.releases.migrating import Rewrite, made_in, migrated, paths_of, rewrite
from memory.releases.models import Candidate
from memory.releases.undoing import undone
from memory.sentences import Sentence


def unsettled() -> QuerySet[Candidate]:
    """A crash can leave some."""
    return Candidate.objects.alias(at=Coalesce("rolled_back_version", "published_version")).filter(
        followed_version__lt=F("at")
    )


def settle(candidate: Candidate) -> dict[str, Sentence]:
    """Call it inside `deciding`. Returns what could not be carried, which is listed among the store's problems too."""
    store, version = candidate.store, candidate.rolled_back_version or candidate.published_version or 0
    if candidate.followed_version >= version or not (rules := rules_at(store, version)):
        return {}
    meanwhile, lost = range(candidate.followed_version + 1, version), dict[str, Sentence]()
    late = Revision.objects.filter(line_id=store.main_line_id, data_version__range=(meanwhile.start, version - 1))

    def plan(view: View) -> Rewrite:
        if candidate.rolled_back_version:
            wanted = undone(view, candidate.release, rules.schema, candidate.published_version or 0, meanwhile)
        else:
            wanted = _migrated_again(view, candidate, paths_of(late), version)
        lost.update(wanted.lost)
        return wanted

    if late.exists():
        rewrite(store, plan, _rolling_back(candidate) if candidate.rolled_back_version else migrating(candidate))
    for path, reason in lost.items():
        late.filter(path=path, problem="").update(problem=f"It does not fit schema {rules.schema.version}: {reason}")
    if not require_branch(candidate.copy).deleted_at:
        delete_branch(candidate.copy, by=PASTVIEW)
    candidate.followed_version = version
    candidate.save(update_fields=["followed_version"])
    return lost


def _rolling_back(candidate: Candidate) -> Authorship:
    facts = {"candidate": candidate.id}
    return Authorship(Action.RELEASE_ROLLBACK, PASTVIEW.actor, PASTVIEW.source, candidate.reason, facts)


def _migrated_again(view: View, candidate: Candidate, paths: set[str], published: int) -> Rewrite:
    """A copy that the release made of an outdated text is replaced or goes, unless a writer has changed it."""
    release = candidate.release
    untouched = set(view.memories().filter(data_version=published).values_list("path", flat=True))
    made = made_in(view, release, untouched)
    sources = {path: record.migration.get("record") for path, record in made.items()}
    outdated = {path for path, source in sources.items() if source in paths and source != path}
    wanted = migrated(view, release, paths, reviewed=True, replacing=outdated)
    wanted.texts = dict.fromkeys(outdated) | wanted.texts
    return wanted
