"""The routes that list, read and redact the versions of memories."""

from collections.abc import Sequence

from django.db.models import Q

from console.api.memory_stores import ids
from console.api.memory_stores.memories import ReadParameters, contents_of
from console.api.memory_stores.routing import (
    ContentPageParameters,
    Detail,
    Json,
    PeriodParameters,
    Printable,
    StoreAccess,
)
from memory.access.roles import ActorKind, Caller, Permission
from memory.core.errors import InvalidInput, StillCurrent
from memory.forgetting.operation import Forget, receipts_of
from memory.forgetting.plan import ForgetRequest
from memory.history.lifetimes import Change, Version, VersionId, find_version_by_id, identities, list_versions
from memory.ledger.authors import author_of, written_by
from memory.ledger.read.views import View, open_view
from memory.operations.base import execute
from memory.tasks.steps import tasks_behind, versions_written_by
from memory.text.versions import from_time, to_time

_REASON = "Redacted through the memory stores API"


class VersionListParameters(ContentPageParameters, PeriodParameters):
    memory_id: str = ""
    operation: Change | None = None
    api_key_id: Printable = ""
    session_id: str = ""
    service_account_id: str = ""


def _as_json(view: View, caller: Caller, versions: Sequence[Version], detail: Detail) -> list[Json]:
    revisions = [version.revision for version in versions]
    with_text = {revision.id: revision for revision in revisions if not (revision.deleted or revision.erasure)}
    known, contents = identities(view, revisions), contents_of(view, list(with_text.values()), detail)
    tasks = tasks_behind(view.store, {revision.data_version for revision in revisions}, by=caller)
    receipts = receipts_of(revisions)

    def item(version: Version) -> Json:
        revision = version.revision
        memory, task, receipt = known[revision.id].id, tasks.get(revision.data_version), receipts.get(revision.id)
        session = task and {"type": "session_actor", "session_id": f"{ids.SESSION_PREFIX}{task.id}"}
        created_at, author = to_time(revision.data_version), author_of(revision)
        return {
            "type": "memory_version",
            "id": ids.version_id(VersionId(memory.uid, revision.data_version)),
            "memory_id": ids.memory_id(memory),
            "memory_store_id": ids.store_id(view.store),
            "operation": version.change,
            "path": None if revision.erasure else f"/{revision.path}",
            "content": contents.get(revision.id),
            "content_sha256": revision.sha256 if revision.id in with_text else None,
            "content_size_bytes": revision.size if revision.id in with_text else None,
            "created_at": created_at,
            "created_by": session or ids.actor(author.name, author.kind),
            # Release 0.1.0 did not record which forgetting erased a revision.
            "redacted_at": receipt.started_at if receipt else created_at if revision.erasure else None,
            "redacted_by": ids.actor(receipt.actor, receipt.actor_kind) if receipt else None,
        }

    return list(map(item, versions))


def _selection(view: View, caller: Caller, query: VersionListParameters) -> Q:
    """Return the condition on revisions for the query's filters by time and by author."""
    selected = Q()
    if query.since:
        # A version is a whole millisecond, so a time between two is rounded up.
        first = from_time(query.since)
        selected &= Q(data_version__gte=first + (to_time(first) < query.since))
    if query.until:
        selected &= Q(data_version__lte=from_time(query.until))
    if query.session_id:
        task_id = ids.parse_task_id(query.session_id)
        selected &= Q(data_version__in=versions_written_by(view.store, task_id, by=caller))
    if query.api_key_id:
        selected &= written_by(query.api_key_id.removeprefix(ids.API_KEY_PREFIX), ActorKind.TOKEN)
        # A task's writes are shown as its session's, whichever token sent them.
        selected &= ~Q(data_version__in=versions_written_by(view.store, None, by=caller))
    # Pastview has no service accounts, so that filter matches nothing.
    return Q(pk__in=[]) if query.service_account_id else selected


def list_memory_versions(target: StoreAccess, query: VersionListParameters) -> Json:
    after = ids.parse_page(query.page, "memver_[0-9a-f]{33,50}")
    with open_view(target.ref, target.caller) as view:
        page = list_versions(
            view,
            _selection(view, target.caller, query),
            memory_id=ids.parse_memory_id(query.memory_id) if query.memory_id else None,
            change=query.operation,
            after=ids.parse_version_id(after) if after else None,
            limit=query.page_size,
        )
        data = _as_json(view, target.caller, page.items, query.view)
    return {"data": data, "next_page": ids.next_page(page.next and data[-1]["id"])}


def get_memory_version(target: StoreAccess, version_id: str, query: ReadParameters) -> Json:
    with open_view(target.ref, target.caller) as view:
        version = find_version_by_id(view, ids.parse_version_id(version_id))
        return _as_json(view, target.caller, [version], query.view)[0]


def redact_memory_version(target: StoreAccess, version_id: str) -> Json:
    target.caller.require_whole_store(Permission.FORGET)
    with open_view(target.ref, target.caller) as view:
        revision = find_version_by_id(view, ids.parse_version_id(version_id)).revision
    try:
        execute(Forget(target.ref.store, ForgetRequest(revision=revision)), by=target.caller, reason=_REASON)
    except StillCurrent as error:
        raise InvalidInput(error.detail) from None
    return get_memory_version(target, version_id, ReadParameters())
