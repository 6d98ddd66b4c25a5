"""Registers stores, finds them and changes their settings."""

import json
import os
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.dispatch import Signal

from memory.access import audit
from memory.access.credentials import secret_digest
from memory.access.models import Token
from memory.access.roles import Caller, Permission
from memory.access.tokens import find_token
from memory.core.errors import Conflict, Forbidden, InvalidInput, NotFound, StaleHead, Unavailable, for_field
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger import queries
from memory.ledger.models import MAIN, Branch, MergePolicy, Mode, Store, TrackedFile
from memory.text.encoding import check_encodings, check_label, printable
from memory.text.format.history_block import block_limit
from memory.text.paths import DEFAULT_EXCLUDES, DEFAULT_PATTERNS, PathSelection
from memory.text.protection import Protection

AGENT_SIGNS = (".git", "MEMORY.md", ".abstract.md", ".overview.md")
_SMALLEST_BLOCK_LIMIT, _LARGEST_BLOCK_LIMIT = 1000, 1_000_000_000
_NAME = re.compile(r"\w[\w.-]{0,99}")

encodings_changed = Signal()
"""Sent when a store's encodings change, so that the search index can decode its texts again."""


def all_stores() -> QuerySet[Store]:
    main_branch = Branch.objects.filter(store=OuterRef("pk"), name=MAIN).values("id")
    return Store.objects.annotate(main_branch_id=Subquery(main_branch)).order_by("name")  # type: ignore[no-redef]


def stores_by_ids(ids: Collection[int]) -> list[Store]:
    """Return the stores that have these ids, by name. With no ids, it runs no query."""
    return list(all_stores().filter(id__in=ids)) if ids else []


def store_names() -> dict[int | None, str]:
    return dict(Store.objects.values_list("id", "name"))


def get_store(name: str) -> Store:
    if _NAME.fullmatch(name) and (store := queries.store_by_name(name)):
        return store
    raise NotFound("There is no store named {name!r}.", name=name)


def find_token_and_store(secret: str, store_name: str) -> tuple[Token, Store | None]:
    """Do what `find_token` does, and in the same round trip find the store that the request names, if it exists."""
    token, store = queries.token_and_store(secret_digest(secret), store_name if _NAME.fullmatch(store_name) else "")
    return token or find_token(secret), store


def store_at(root: Path) -> Store | None:
    return all_stores().filter(root=printable(str(root.resolve()))).first()


def require_scanned(store: Store) -> int:
    """Return the version of the store's first scan, or raise `Unavailable` if that scan has not finished."""
    if store.first_scan_version is None:
        store.refresh_from_db(fields=["first_scan_version", "root_identity"])
    if store.first_scan_version is None:
        raise Unavailable("The first scan of the store {name} has not finished.", name=store.name)
    return store.first_scan_version


def agent_sign(root: Path) -> str | None:
    """Return a file name in `root` which shows that an agent opens these files itself, or None."""
    present = set(os.listdir(root))
    return next((sign for sign in AGENT_SIGNS if sign in present), None)


@transaction.atomic
def add_store(
    root: Path,
    *,
    by: Caller,
    name: str | None = None,
    mode: Mode | None = None,
    patterns: Sequence[str] = DEFAULT_PATTERNS,
    excludes: Sequence[str] = DEFAULT_EXCLUDES,
    skip_repositories: bool = True,
    root_is_kept: bool = False,
    details: Mapping[str, Any] = {},
) -> Store:
    """Register a directory as a store. The default mode is observe if an agent seems to open its files, else inline.

    `details` has a checked title, description and metadata.
    """
    by.require_whole_store(Permission.MANAGE)
    lock_until_commit(LockSpace.STORES)
    root = _check_root(root)
    PathSelection(patterns, excludes)
    mode = mode or (Mode.OBSERVE if agent_sign(root) else Mode.INLINE)
    if mode == Mode.INLINE and not os.access(root, os.W_OK):
        raise InvalidInput(
            "{root} is not writable, and inline mode writes history into files. Use observe mode.", root=root
        )
    store = Store.objects.create(
        name=check_store_name(name) if name is not None else free_name(root.name),
        root=str(root),
        root_is_kept=root_is_kept,
        lock_folder=new_lock_folder(root),
        mode=mode,
        has_been_inline=mode == Mode.INLINE,
        patterns=list(patterns),
        excludes=list(excludes),
        skip_repositories=skip_repositories,
        **details,
    )
    Branch.objects.create(store=store, name=MAIN)
    audit.note(audit.Action.STORE_ADD, by, store.id, name=store.name, root=store.root, mode=mode)
    return store


def add_allowed_store(root: str, *, by: Caller, name: str | None = None, mode: Mode | None = None) -> Store:
    """Add a store for the API or the console, which may only use folders under PASTVIEW_STORE_ROOTS."""
    by.require_whole_store(Permission.ADMINISTER)
    if not settings.STORE_ROOTS:
        raise Forbidden("The server allows no folder for new stores. Set PASTVIEW_STORE_ROOTS, or use the command.")
    given = Path(check_label(root, what=Message("The directory"), limit=LIMITS.path_bytes))
    real = Path(os.path.realpath(given))
    inside = any(real.is_relative_to(allowed.resolve()) for allowed in settings.STORE_ROOTS)
    if not given.is_absolute() or not inside or real.is_relative_to(Path(settings.HOME).resolve()):
        roots = ", ".join(map(str, settings.STORE_ROOTS))
        raise Forbidden(
            "{root} is not a folder that the server allows. It must lie under {roots}.", root=root, roots=roots
        )
    return add_store(real, by=by, name=name, mode=mode)


@transaction.atomic
def configure_store(
    store: Store,
    *,
    by: Caller,
    patterns: Sequence[str] | None = None,
    excludes: Sequence[str] | None = None,
    skip_repositories: bool | None = None,
    merge_policy: str | None = None,
    source_fields: Sequence[str] | None = None,
    protected_paths: Sequence[str] | None = None,
    protected_types: Sequence[str] | None = None,
    review_suspicious_writes: bool | None = None,
    judge_pairs_with_model: bool | None = None,
    encodings: Sequence[str] | None = None,
    max_block_bytes: int | None = None,
    root: Path | None = None,
    lock_folder: Path | None = None,
    expected: Mapping[str, object] | None = None,
) -> Store:
    """Change the settings that are not None. A file that the new patterns leave out keeps its history.

    `expected` has the values that the caller last saw. Changing a setting that no longer has that value is a conflict.
    """
    by.require_whole_store(Permission.MANAGE)
    lock_until_commit(LockSpace.STORES)
    store = get_store(store.name)
    for pattern in [*(patterns or []), *(excludes or []), *(protected_paths or []), *(protected_types or [])]:
        check_label(pattern, what=Message("A pattern"), limit=LIMITS.path_bytes)
    for name in source_fields or []:
        check_label(name, what=Message("A field's name"), limit=LIMITS.path_bytes)
    if patterns is not None and not (patterns and all(map(str.strip, patterns))):
        raise InvalidInput("A store needs at least one pattern, and none may be empty.", field="patterns")
    with for_field("excludes"):
        PathSelection(patterns or store.patterns, excludes or [])
    with for_field("protected_paths"):
        Protection(protected_paths or [], [])
    with for_field("encodings"):
        encodings = None if encodings is None else check_encodings(encodings)
    if max_block_bytes and not _SMALLEST_BLOCK_LIMIT <= max_block_bytes <= _LARGEST_BLOCK_LIMIT:
        raise InvalidInput(
            "The limit of a history block must be from {least:,} to {most:,} bytes, or 0 for the default.",
            least=_SMALLEST_BLOCK_LIMIT,
            most=_LARGEST_BLOCK_LIMIT,
            field="max_block_bytes",
        )
    root = root and _check_root(root, moving=store)
    given: dict[str, Any] = {
        "patterns": patterns,
        "excludes": excludes,
        "skip_repositories": skip_repositories,
        "merge_policy": merge_policy and MergePolicy(merge_policy).value,
        "source_fields": source_fields,
        "protected_paths": protected_paths,
        "protected_types": protected_types,
        "review_suspicious_writes": review_suspicious_writes,
        "judge_pairs_with_model": judge_pairs_with_model,
        "encodings": encodings,
        "max_block_bytes": max_block_bytes,
        "root": root and str(root),
        "lock_folder": lock_folder and _make_lock_folder(lock_folder, root or Path(store.root)),
    }
    if changes := {key: value for key, value in given.items() if value not in (None, getattr(store, key))}:
        for name in changes:
            if expected and expected[name] != (now := getattr(store, name)):
                raise StaleHead(
                    "Someone changed this setting after you opened the page, so nothing was saved. "
                    "It is now: {value}. Save again to replace that.",
                    value=json.dumps(now, ensure_ascii=False),
                    field=name,
                )
        Store.objects.filter(id=store.id).update(**changes)
        audit.note(audit.Action.STORE_SET, by, store.id, settings=changes)
    if root and "root" in changes and not is_in_files_root(root):
        # Removing the store must never delete a directory that a person chose.
        Store.objects.filter(id=store.id).update(root_is_kept=False)
    if "encodings" in changes:
        Store.objects.filter(id=store.id).update(needs_rereading=True)
        # If this fails, `needs_rereading` stays set, and the indexer reads the texts again later.
        transaction.on_commit(lambda: encodings_changed.send(sender=Store, store=get_store(store.name)), robust=True)
    if "max_block_bytes" in changes:
        transaction.on_commit(lambda: _queue_oversized_blocks(get_store(store.name)))
    return get_store(store.name)


def _queue_oversized_blocks(store: Store) -> None:
    """Mark as pending the files whose history blocks are over the store's limit, so that they are written again."""
    files = TrackedFile.objects.filter(store=store, block_version__isnull=False, revision__isnull=False)
    for key, path, size, text_size in files.values_list("id", "path", "size", "revision__size"):
        limit = block_limit(store.max_block_bytes, text_size)
        if store.inline and size - text_size > limit and not store.directory.refusal(path):
            TrackedFile.objects.filter(id=key).update(pending=True)


def is_in_files_root(root: Path) -> bool:
    """Return whether `root` is directly in the folder where this server keeps the directories of stores."""
    return root.parent == Path(settings.FILES_ROOT).resolve()


def make_directory(path: Path) -> Path:
    """Create the directory if it is missing, readable only by its owner, since memories will be put in it."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(
            "The directory {path} can't be created: {cause}.", path=path, cause=error.strerror
        ) from error
    return path


def make_empty_directory(path: Path) -> Path:
    """Create or find an empty directory outside every store, so that an export overwrites nothing."""
    path = path.resolve()
    for store in Store.objects.all():
        if path.is_relative_to(store.root):
            raise Conflict("{path} lies in the store {name}.", path=path, name=store.name)
    if any(make_directory(path).iterdir()):
        raise Conflict("{path} is not empty.", path=path)
    return path


def _check_root(root: Path, moving: Store | None = None) -> Path:
    """Return the resolved path if it is a readable directory that overlaps no store other than `moving`."""
    root = root.resolve()
    if printable(str(root)) != str(root):
        raise InvalidInput("The name of {root} is not valid UTF-8.", root=root)
    if not os.path.exists(root):
        raise InvalidInput("{root} does not exist.", root=root)
    if not root.is_dir():
        raise InvalidInput("{root} is not a directory.", root=root)
    if not os.access(root, os.R_OK | os.X_OK):
        raise InvalidInput("{root} is not readable.", root=root)
    for other in Store.objects.all():
        if other != moving and (root.is_relative_to(other.root) or Path(other.root).is_relative_to(root)):
            raise Conflict(
                "{root} overlaps {other}, which the store {name} watches.",
                root=root,
                other=other.root,
                name=other.name,
            )
    return root


def new_lock_folder(root: Path) -> str:
    return _make_lock_folder(Path(settings.LOCK_ROOT) / uuid.uuid4().hex, root)


def _make_lock_folder(folder: Path, root: Path) -> str:
    folder = folder.resolve()
    if folder.is_relative_to(root):
        raise InvalidInput(
            "The lock folder {folder} would lie inside the store. Set PASTVIEW_HOME outside {root}.",
            folder=folder,
            root=root,
        )
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(
            "The lock folder {folder} can't be created: {cause}.", folder=folder, cause=error.strerror
        ) from error
    return str(folder)


@for_field("name")
def check_store_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            "{name!r} can't name a store: use up to 100 letters, digits, '_', '.' and '-', "
            "and don't start with '.' or '-'.",
            name=name,
        )
    if other := Store.objects.filter(name=name).first():
        if other.root_is_kept:
            raise Conflict("There is already a store named {name}.", name=name)
        raise Conflict("The store {name} already watches {root}.", name=name, root=other.root)
    return name


def free_name(wanted: str) -> str:
    """Return `wanted` if it can name a new store, or else a similar name that can."""
    base = wanted if _NAME.fullmatch(wanted) else re.sub(r"[^\w.-]+", "-", wanted).strip(".-")[:90] or "store"
    taken = set(Store.objects.values_list("name", flat=True))
    return next(name for number in count(1) if (name := base if number == 1 else f"{base[:90]}-{number}") not in taken)
