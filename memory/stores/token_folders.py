"""Checks the folders of a new token or role, so that a typing mistake does not create one that can see nothing."""

import re
from collections.abc import Sequence
from typing import TypedDict

from memory.access.folders import MOST_PREFIXES, WHOLE_STORE
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput, for_field
from memory.ledger.models import OPEN, Revision, Store
from memory.text.paths import DEFAULT_EXCLUDES, DEFAULT_PATTERNS, PathSelection, check_path

_WILDCARD = re.compile(r"[*?]|\[.+\]|\{.+\}")


class FolderLists(TypedDict):
    read_prefixes: Sequence[str] | None
    write_prefixes: Sequence[str] | None


def folder_for_token(store_id: int | None, prefix: str, *, by: Caller) -> str:
    """Return `prefix` if it could be a folder of memories in that store, or in any store if none is given.

    The folder need not exist.
    """
    # Check the permission first, because the errors below reveal which paths the store has.
    by.require_whole_store(Permission.ADMINISTER)
    if not prefix:
        return prefix
    folder = check_path(prefix.removesuffix("/"))
    stores = Store.objects.filter(id=store_id) if store_id else Store.objects.all()
    heads = Revision.objects.filter(branch__store__in=stores, path_until=OPEN)
    if heads.filter(path__startswith=f"{folder}/").exists():
        return prefix
    if wildcard := _WILDCARD.search(folder):
        raise InvalidInput(
            "A prefix is a folder, with no wildcards. Write it as {folder}, which covers all that is in it.",
            folder=_example(folder[: wildcard.start()]),
        )
    default = PathSelection(DEFAULT_PATTERNS, DEFAULT_EXCLUDES)
    selections = [PathSelection(store.patterns, store.excludes) for store in stores] or [default]
    # If a store's patterns accept every name, the name does not show that it is meant as a file.
    named_as_file = any(s.accepts_name(folder.rpartition("/")[2]) and not s.accepts_name("folder") for s in selections)
    if named_as_file or heads.filter(path=folder).exists():
        raise InvalidInput(
            "A prefix is a folder, and {path} names a file. Write it as {folder}.",
            path=folder,
            folder=_example(folder),
        )
    if folder != folder.strip():
        raise InvalidInput("A prefix can't start or end with a space.")
    if not any(selection.enters(folder) for selection in selections):
        raise InvalidInput("The folder {folder} is hidden or excluded, so it can't contain memories.", folder=folder)
    return prefix


def listed_folders(
    store_id: int | None, read: Sequence[str] | None, write: Sequence[str] | None, *, by: Caller
) -> FolderLists:
    """Return the folders to read and to write, as keyword arguments, if each passes `folder_for_token`."""
    for field, prefixes in (("read_prefixes", read), ("write_prefixes", write)):
        with for_field(field):
            # A longer list is refused next, and is not worth the queries.
            for prefix in (prefixes or [])[:MOST_PREFIXES]:
                folder_for_token(store_id, "" if prefix == WHOLE_STORE else prefix, by=by)
    return {"read_prefixes": read, "write_prefixes": write}


def _example(path: str) -> str:
    """Return the folder that contains `path`, or an example folder if it has none."""
    return f"{path.rpartition('/')[0] or 'users/ada'}/"
