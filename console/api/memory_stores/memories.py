"""The routes that create, read, list, change and delete the memories of a memory store."""

from collections.abc import Sequence
from typing import Literal

from django.http import HttpRequest
from pydantic import Field

from console.api.memory_stores import ids
from console.api.memory_stores.routing import (
    ContentPageParameters,
    Detail,
    Json,
    Parameters,
    Sha256,
    StoreAccess,
    is_retry,
)
from console.api.schemas import Body
from memory.core.errors import PathTaken
from memory.history.lifetimes import VersionId, find_head, identities, memory_in_the_way
from memory.ledger.models import Revision
from memory.ledger.read.content import texts_of
from memory.ledger.read.listing import list_in_path_order
from memory.ledger.read.views import View, open_view
from memory.merging.edits_by_id import Edit, apply_edit
from memory.text.encoding import decode
from memory.text.versions import to_time


class NewMemory(Body):
    path: str
    content: str


class Precondition(Body):
    type: Literal["content_sha256"]
    content_sha256: Sha256


class MemoryChanges(Body):
    path: str | None = None
    content: str | None = None
    precondition: Precondition | None = None


class ReadParameters(Parameters):
    view: Detail = "full"


class WriteParameters(Parameters):
    view: Detail = "basic"


class DeleteParameters(Parameters):
    expected_content_sha256: Sha256 | None = None


class MemoryListParameters(ContentPageParameters):
    path_prefix: str = ""
    depth: int = Field(0, ge=0, le=1)


def contents_of(view: View, revisions: Sequence[Revision], detail: Detail) -> dict[int, str]:
    """Return the texts by revision id if `detail` is `full`, and otherwise none."""
    texts = texts_of(revisions) if detail == "full" else {}
    return {key: decode(text, view.store.encodings).text for key, text in texts.items()}


def _as_json(view: View, revisions: Sequence[Revision], detail: Detail) -> dict[int, Json]:
    """Return the memories by revision id."""
    known, contents = identities(view, revisions), contents_of(view, revisions, detail)
    return {
        revision.id: {
            "type": "memory",
            "id": ids.memory_id(known[revision.id].id),
            "memory_store_id": ids.store_id(view.store),
            "memory_version_id": ids.version_id(VersionId(known[revision.id].id.uid, revision.data_version)),
            "path": f"/{revision.path}",
            "content": contents.get(revision.id),
            "content_sha256": revision.sha256,
            "content_size_bytes": revision.size,
            "created_at": to_time(known[revision.id].created_version),
            "updated_at": to_time(revision.data_version),
        }
        for revision in revisions
    }


def list_memories(target: StoreAccess, query: MemoryListParameters) -> Json:
    prefix, start = ids.parse_prefix(query.path_prefix), ids.parse_page(query.page, "/[^\0]+")[1:]
    with open_view(target.ref, target.caller) as view:
        page = list_in_path_order(view, prefix, grouped=query.depth == 1, start=start, limit=query.page_size)
        memories = _as_json(view, [item for item in page.items if isinstance(item, Revision)], query.view)
    data = [
        memories[item.id] if isinstance(item, Revision) else {"type": "memory_prefix", "path": f"/{item}"}
        for item in page.items
    ]
    return {"data": data, "next_page": ids.next_page(page.next and f"/{page.next}")}


def get_memory(target: StoreAccess, memory_id: str, query: ReadParameters) -> Json:
    with open_view(target.ref, target.caller) as view:
        head = find_head(view, ids.parse_memory_id(memory_id))
        return _as_json(view, [head], query.view)[head.id]


def create_memory(request: HttpRequest, target: StoreAccess, query: WriteParameters, payload: NewMemory) -> Json:
    edit = Edit(None, ids.parse_path(payload.path), payload.content.encode(), is_retry=is_retry(request))
    return _write(target, edit, query.view)


def update_memory(target: StoreAccess, memory_id: str, query: WriteParameters, payload: MemoryChanges) -> Json:
    edit = Edit(
        ids.parse_memory_id(memory_id),
        path=None if payload.path is None else ids.parse_path(payload.path),
        text=None if payload.content is None else payload.content.encode(),
        expected_sha256=payload.precondition.content_sha256 if payload.precondition else None,
    )
    return _write(target, edit, query.view)


def _write(target: StoreAccess, edit: Edit, detail: Detail) -> Json:
    try:
        revision = apply_edit(target.ref, edit, by=target.caller)
    except PathTaken as error:
        with open_view(target.ref, target.caller) as view:
            if other := memory_in_the_way(view, edit.path or ""):
                other_id = ids.memory_id(identities(view, [other])[other.id].id)
                error.extra = {"conflicting_memory_id": other_id, "conflicting_path": f"/{other.path}"}
        raise
    with open_view(target.ref, target.caller) as view:
        return _as_json(view, [revision], detail)[revision.id]


def delete_memory(request: HttpRequest, target: StoreAccess, memory_id: str, query: DeleteParameters) -> Json:
    memory, expected = ids.parse_memory_id(memory_id), query.expected_content_sha256
    edit = Edit(memory, deletes=True, expected_sha256=expected, is_retry=is_retry(request))
    apply_edit(target.ref, edit, by=target.caller)
    return {"type": "memory_deleted", "id": memory_id}
