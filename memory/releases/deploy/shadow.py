"""Runs a candidate's shadow, which repeats a sample of live searches on its preview branch and compares results."""

import random
from dataclasses import replace

from django.db.models import QuerySet

from memory.access.roles import PASTVIEW, Caller, Permission
from memory.core.errors import Conflict
from memory.core.messages import Message
from memory.ledger.models import Store
from memory.ledger.read.views import PRESENT, ViewRequest
from memory.records.rules import Situation
from memory.releases.context import fitting, items_of
from memory.releases.deploy import candidates
from memory.releases.deploy.preview_branch import follow, open_copy
from memory.releases.inputs import require_new_version
from memory.releases.migrate.forward import is_made_by
from memory.releases.models import UNDER_WAY, Candidate, ShadowRead, Stage
from memory.search.query.candidates import Filters
from memory.search.query.search import search
from memory.tasks.reads.tracking import ReadContext

_MOST_READS, _AT_ONCE = 5000, 20


def under_way(store: Store) -> Candidate | None:
    """Return the store's candidate that is in the shadow or the canary, or None."""
    candidate = Candidate.objects.filter(store=store, stage__in=UNDER_WAY).first() if store.has_schema else None
    if candidate:
        candidate.store = store
    return candidate


def require_none_under_way(store: Store) -> None:
    if other := under_way(store):
        raise Conflict("{name} is being released. Publish it or roll it back first.", name=other.name)


def start_shadow(candidate: Candidate, *, by: Caller) -> None:
    by.require_whole_store(Permission.PUBLISH)
    with candidates.lock_candidate(candidate):
        candidates.require_stage(candidate, Stage.APPROVED)
        candidates.require_current_parent(candidate)
        candidates.require_current_run(candidate)
        require_none_under_way(candidate.store)
        require_new_version(candidate.store, candidate.release.schema)
        if candidate.proposal is None:
            open_copy(candidate)
            candidate.save()
        follow(candidate)
        candidates.set_stage(candidate, Stage.SHADOW, by)


def note_search(
    context: ReadContext, requested: ViewRequest, query: str, situation: Situation | None, prefix: str = ""
) -> None:
    """Sample this search for a later shadow comparison. Searches of past versions are skipped, except a task's."""
    situation, prefixes = context.situation(situation), context.caller.visibility.narrow(prefix).prefixes
    if not situation or context.ref.branch or not (requested == PRESENT or context.task):
        return
    if context.task and context.task.is_trial:
        return
    candidate = under_way(context.ref.store)
    # A sample has one prefix, so a search of several folders can't be repeated.
    if candidate is None or candidate.stage != Stage.SHADOW or len(prefixes) != 1:
        return
    if random.random() < candidate.policy.shadow.sample and candidate.shadow_reads.count() < _MOST_READS:
        ShadowRead.objects.create(candidate=candidate, query=query, situation=vars(situation), prefix=prefixes[0])


def compared_reads(candidate: Candidate, *, by: Caller) -> QuerySet[ShadowRead]:
    """Return the shadow's compared searches, newest first. They show live memory, so the caller needs READ."""
    by.require_whole_store(Permission.READ, Message("read the shadow's searches, which cover the whole store"))
    return candidate.shadow_reads.exclude(differs=None).order_by("-id")


def compare_reads(candidate: Candidate) -> None:
    """Run some of the sampled searches on both main and the preview branch, at one version, and save the results."""
    with candidates.lock_candidate(candidate):
        if candidate.stage not in UNDER_WAY:
            return
        follow(candidate)
        release, stable = candidate.release, ViewRequest(candidate.followed_version, include_legacy=True)
        sides = [(candidate.store.main, stable, release.parent), (candidate.preview, ViewRequest(), release.schema)]
    for read in candidate.shadow_reads.filter(differs=None).order_by("id")[:_AT_ONCE]:
        situation, answers = Situation(**read.situation), []
        if situation.valid_at is None:
            situation = replace(situation, valid_at=round(read.created_at.timestamp() * 1000))
        for ref, view, schema in sides:
            filters, limit = Filters(read.prefix, situation=situation), schema.retrieval.limit
            hits = search(ref, read.query, by=PASTVIEW, view=view, filters=filters, phrases=False, limit=limit).hits
            answers.append(fitting(items_of(hits), schema.retrieval))
        read.stable = [item.hit.revision.path for item in answers[0]]
        read.shadow = [
            item.record.migration.get("record", item.hit.revision.path)
            if is_made_by(item.record, release)
            else item.hit.revision.path
            for item in answers[1]
        ]
        read.differs = read.stable != read.shadow
        read.save(update_fields=["stable", "shadow", "differs"])
