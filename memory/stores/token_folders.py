"""Checks a new token's prefix, so that a typing mistake does not create a token that can see nothing."""

import re

from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.ledger.models import OPEN, Revision, Store
from memory.text.paths import DEFAULT_EXCLUDES, DEFAULT_PATTERNS, PathSelection, check_path

_WILDCARD = re.compile(r"[*?]|\[.+\]|\{.+\}")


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
            "A token's prefix is a folder, with no wildcards. Write it as {folder}, which covers all that is in it.",
            folder=_example(folder[: wildcard.start()]),
        )
    default = PathSelection(DEFAULT_PATTERNS, DEFAULT_EXCLUDES)
    selections = [PathSelection(store.patterns, store.excludes) for store in stores] or [default]
    # If a store's patterns accept every name, the name does not show that it is meant as a file.
    named_as_file = any(s.accepts_name(folder.rpartition("/")[2]) and not s.accepts_name("folder") for s in selections)
    if named_as_file or heads.filter(path=folder).exists():
        raise InvalidInput(
            "A token's prefix is a folder, and {path} names a file. Write it as {folder}.",
            path=folder,
            folder=_example(folder),
        )
    if folder != folder.strip():
        raise InvalidInput("A token's prefix can't start or end with a space.")
    if not any(selection.enters(folder) for selection in selections):
        raise InvalidInput("The folder {folder} is hidden or excluded, so it can't contain memories.", folder=folder)
    return prefix


def _example(path: str) -> str:
    """Return the folder that contains `path`, or an example folder if it has none."""
    return f"{path.rpartition('/')[0] or 'users/ada'}/"
