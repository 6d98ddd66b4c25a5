"""Formats and parses the ids, paths and page cursors of the memory stores API."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from uuid import UUID

from memory.access.roles import ActorKind
from memory.core.errors import InvalidInput, LimitExceeded, NotFound
from memory.history.lifetimes import MemoryId, VersionId
from memory.ledger.models import Store
from memory.ledger.stores import stores_by_ids
from memory.text.paths import check_path, check_prefix
from memory.text.versions import from_time

# Each id has one spelling, and its number fits a bigint.
_NUMBER = "(0|[1-9][0-9]{0,17})"
API_KEY_PREFIX, SESSION_PREFIX = "apikey_", "sesn_"


def store_id(store: Store) -> str:
    # The number alone could name another store later, since recovering an older backup frees the newer numbers.
    return f"memstore_{from_time(store.created_at):012x}{store.id}"


def find_store(text: str) -> Store:
    match = re.fullmatch(f"memstore_[0-9a-f]{{12}}{_NUMBER}", text)
    for store in stores_by_ids([int(match[1])] if match else []):
        if store_id(store) == text:
            return store
    raise NotFound("There is no memory store with this id.")


def memory_id(memory: MemoryId) -> str:
    return f"mem_{memory.uid.hex}{memory.lifetime}"


def parse_memory_id(text: str) -> MemoryId:
    return MemoryId(*_uid_and_number("mem_", text))


def version_id(version: VersionId) -> str:
    return f"memver_{version.uid.hex}{version.data_version}"


def parse_version_id(text: str) -> VersionId:
    return VersionId(*_uid_and_number("memver_", text))


def _uid_and_number(prefix: str, text: str) -> tuple[UUID, int]:
    """Split an id. For a malformed one, return values that name nothing, so that it fails like an unknown one."""
    match = re.fullmatch(f"{prefix}([0-9a-f]{{32}}){_NUMBER}", text)
    return (UUID(match[1]), int(match[2])) if match else (UUID(int=0), 10**18)


def parse_task_id(session_id: str) -> int:
    """Return the id of the task that a session's id names, or 0."""
    return int(match[1]) if (match := re.fullmatch(f"{SESSION_PREFIX}{_NUMBER}", session_id)) else 0


def actor(name: str, kind: str) -> dict[str, str] | None:
    """Return a token or a user as an actor. The API has no type for other actors, such as an outside program."""
    if kind == ActorKind.TOKEN:
        return {"type": "api_actor", "api_key_id": f"{API_KEY_PREFIX}{name}"}
    return {"type": "user_actor", "user_id": f"user_{name}"} if kind == ActorKind.USER else None


def parse_path(path: str) -> str:
    if not path.startswith("/") or path.startswith("//"):
        raise InvalidInput("A path must start with one slash, as in /notes/tea.md.")
    try:
        return check_path(path[1:])
    except LimitExceeded as error:
        raise InvalidInput(error.detail) from None


def parse_prefix(prefix: str) -> str:
    if prefix and not (prefix.startswith("/") and prefix.endswith("/")):
        raise InvalidInput("path_prefix must start and end with a slash, as in /notes/.")
    return check_prefix(prefix[1:])


def next_page(position: str | None) -> str | None:
    return position and f"page_{urlsafe_b64encode(position.encode()).decode()}"


def parse_page(page: str, pattern: str) -> str:
    """Return the position in a `next_page`, which must match `pattern`. For the first page, return ""."""
    try:
        position = urlsafe_b64decode(page.removeprefix("page_")).decode()
    except ValueError:
        position = ""
    if page and not (page == next_page(position) and re.fullmatch(pattern, position)):
        raise InvalidInput("page must be the next_page of an earlier response from the same list.")
    return position
