"""A store's title, description and metadata, and whether it is archived."""

import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, InvalidInput, NotFound
from memory.core.messages import Message
from memory.ledger.models import Store
from memory.ledger.stores import free_name, get_store
from memory.stores.kept_directories import add_kept_store
from memory.text.encoding import printable

_TITLE_CHARACTERS, _DESCRIPTION_CHARACTERS = 255, 1024
_MOST_PAIRS, _KEY_CHARACTERS, _VALUE_CHARACTERS = 16, 64, 512
_NAME_ATTEMPTS = 20
# No client retries one request for longer than this.
_RETRY_PERIOD = timedelta(minutes=30)


def add_titled_store(
    title: str, description: str, metadata: Mapping[str, str], *, by: Caller, is_retry: bool = False
) -> Store:
    """Create a kept store that accepts files of any type, and name it after the title.

    With `is_retry`, raise Conflict if an earlier attempt may have created it. That store is not returned, since it may
    instead be meant for someone else.
    """
    by.require_whole_store(Permission.ADMINISTER)
    details = _checked(title, description, metadata)
    if is_retry:
        for store in Store.objects.filter(created_at__gt=timezone.now() - _RETRY_PERIOD).order_by("-id"):
            if (store.title or store.name, store.description, store.metadata) == (title, description, metadata):
                raise Conflict(
                    "An earlier attempt of this request may have created the store {name}, so no other was created.",
                    name=store.name,
                )

    def add() -> Store:
        name = free_name(title)
        own = details | {"title": "" if title == name else title}
        return add_kept_store(name, by=by, patterns=["*"], excludes=[], details=own)

    for _ in range(_NAME_ATTEMPTS):
        # Another request can take the free name first.
        with suppress(Conflict):
            return add()
    return add()


@transaction.atomic
def describe_store(
    store: Store,
    *,
    by: Caller,
    title: str | None = None,
    description: str | None = None,
    metadata: Mapping[str, str | None] | None = None,
) -> Store:
    """Change the details that are not None. `metadata` has only the keys to change, with None for those to remove."""
    store = _locked(store, by)
    store.require_unarchived()
    details = _checked(
        store.title if title is None else "" if title == store.name else title,
        store.description if description is None else description,
        {key: value for key, value in {**store.metadata, **(metadata or {})}.items() if value is not None},
    )
    if changes := {name: value for name, value in details.items() if value != getattr(store, name)}:
        Store.objects.filter(id=store.id).update(**changes, updated_at=timezone.now())
        audit.note(audit.Action.STORE_SET, by, store.id, settings=changes)
    return get_store(store.name)


@transaction.atomic
def set_archived(store: Store, archived: bool, *, by: Caller) -> Store:
    """Archive or unarchive a store. An archived store refuses every write but a delete."""
    store, now = _locked(store, by), timezone.now()
    if archived != bool(store.archived_at):
        Store.objects.filter(id=store.id).update(archived_at=now if archived else None, updated_at=now)
        audit.note(audit.Action.STORE_ARCHIVE if archived else audit.Action.STORE_UNARCHIVE, by, store.id)
    return get_store(store.name)


def _locked(store: Store, by: Caller) -> Store:
    by.require_whole_store(Permission.MANAGE)
    if current := Store.objects.select_for_update(no_key=True).filter(id=store.id).first():
        return current
    raise NotFound("The store {name} was removed.", name=store.name)


def _checked(title: str, description: str, metadata: Mapping[str, str]) -> dict[str, Any]:
    _check_text(title, Message("The title"), _TITLE_CHARACTERS, "title")
    _check_text(description, Message("The description"), _DESCRIPTION_CHARACTERS, "description")
    if any(unicodedata.category(character) == "Cc" for character in title):
        raise InvalidInput("A store's name or title can't contain control characters.", field="title")
    if len(metadata) > _MOST_PAIRS or "" in metadata:
        raise InvalidInput("The metadata can have up to {limit} keys, and none may be empty.", limit=_MOST_PAIRS)
    for key, value in metadata.items():
        _check_text(key, Message("A key of the metadata"), _KEY_CHARACTERS, "metadata")
        _check_text(value, Message("A value of the metadata"), _VALUE_CHARACTERS, "metadata")
    return {"title": title, "description": description, "metadata": dict(metadata)}


def _check_text(text: str, what: str, limit: int, field: str) -> None:
    if len(text) > limit or printable(text) != text:
        raise InvalidInput(
            "{what} can have up to {limit:,} characters, and no NUL or lone surrogate.",
            what=what,
            limit=limit,
            field=field,
        )
