"""Lists the copies that forgetting can't erase, so that the preview and the result can name them."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from django.contrib.auth.models import User
from django.contrib.postgres.fields import ArrayField
from django.db.models import Q, QuerySet

from memory.access.models import Grant, Identity, LoginRequest, Token
from memory.access.roles import Caller
from memory.core.errors import PastviewError
from memory.core.messages import Message
from memory.disk.leftovers import files_containing
from memory.disk.replace import WriteDeferred, check_replaceable
from memory.forgetting.audit_entries import entries_containing
from memory.ledger.models import Hold, SkippedFile, Store, TrackedFile
from memory.text.format.file_history import file_versions
from memory.text.format.history_block import NewerFormat
from memory.text.format.memory_file import parse_file
from memory.text.phrases.redaction import Redaction
from memory.webhooks.models import Webhook

_UNMANAGED = Message("Pastview does not manage this file, so it stays as it is.")


class RemainingCopy(NamedTuple):
    path: str
    detail: str
    certain: bool = True
    """False if the file could not be searched, and so only may contain the phrase."""
    delayed: bool = False
    """Whether this is a memory's file, which Pastview will rewrite as soon as it can."""


def file_contains(redaction: Redaction, data: bytes) -> bool:
    """Return whether the phrase is in a file's bytes, or in a past text that its history block encodes."""
    texts = [data]
    with suppress(PastviewError, NewerFormat):
        texts.extend(past.text for past in file_versions(parse_file(data)))
    return redaction.is_in(texts)


def copies_of_memories(store: Store, memories: Collection[int]) -> list[RemainingCopy]:
    """Return the files of these memories that forgetting them whole can't rewrite or remove."""
    tracked = TrackedFile.objects.filter(store=store, revision__memory__in=memories)
    skipped = _skipped_paths(store)
    unmanaged = [path for path in _paths(tracked) if path in skipped or store.directory.refusal(path)]
    # In observe mode the file is removed, which needs no right to write to it.
    blocked = _blocked_files(store, tracked.exclude(path__in=unmanaged), removing=not store.inline)
    return [*(RemainingCopy(path, _UNMANAGED) for path in unmanaged), *(copy for copy, _ in blocked)]


def copies_in_blocks(store: Store, memories: Collection[int]) -> list[RemainingCopy]:
    """Return the files of these memories that have a history block, and that can't be rewritten."""
    with_block = TrackedFile.objects.filter(store=store, revision__memory__in=memories, block_version__isnull=False)
    return copies_of_memories(store, list(with_block.values_list("revision__memory", flat=True)))


def copies_of_phrase(store: Store, redaction: Redaction, memories: Collection[int], by: Caller) -> list[RemainingCopy]:
    """Return the files and settings that will still contain the phrase. `memories` are those that contain it."""
    tracked, skipped = TrackedFile.objects.filter(store=store), _skipped_paths(store)
    managed = {path for path in _paths(tracked) if path not in skipped and not store.directory.refusal(path)}
    unread = Message("This repository's history may contain the phrase, and is not searched.")
    files = files_containing(Path(store.root), redaction.is_in, other_than=managed)
    copies = [
        RemainingCopy(path, unread, certain=False) if path.endswith("/") else RemainingCopy(path, _UNMANAGED)
        for path in sorted({*files, *filter(redaction.is_in, skipped)})
    ]
    # A pending write can be left from an earlier forgetting, after which only the file contains the phrase.
    due = tracked.filter(Q(revision__memory__in=memories) | Q(pending=True))
    for copy, data in _blocked_files(store, due):
        if copy.path in managed and (redaction.is_in(copy.path) or file_contains(redaction, data)):
            copies.append(copy)
    return [*copies, *(RemainingCopy("", detail) for detail in _settings_containing(store, redaction, by))]


def with_files_left(store: Store, planned: list[RemainingCopy], left: Collection[str]) -> list[RemainingCopy]:
    """Return the copies that remain after forgetting. `left` has the paths whose files are not rewritten yet."""
    tracked = TrackedFile.objects.filter(store=store)
    expected = [copy.path for copy in planned if copy.delayed]
    delays = dict(tracked.filter(pending=True, path__in=[*left, *expected]).values_list("path", "delay"))
    copies = [copy for copy in planned if not copy.delayed]
    still_open = Message("another program may still have its old copy open")
    unfinished = {*left, *delays} - {copy.path for copy in copies}
    return [*(_delayed(path, delays.get(path) or still_open) for path in sorted(unfinished)), *copies]


def _paths(files: QuerySet[TrackedFile]) -> list[str]:
    return list(files.order_by("path").values_list("path", flat=True))


def _skipped_paths(store: Store) -> set[str]:
    return set(SkippedFile.objects.filter(store=store).values_list("path", flat=True))


def _delayed(path: str, reason: str) -> RemainingCopy:
    detail = Message("Pastview can't rewrite it now, and keeps trying: {reason}.", reason=Message(reason))
    return RemainingCopy(path, detail, delayed=True)


def _blocked_files(
    store: Store, files: QuerySet[TrackedFile], *, removing: bool = False
) -> Iterator[tuple[RemainingCopy, bytes]]:
    """Yield each of the files that can't be replaced now, with its bytes."""
    for path, pending, delay in files.order_by("path").values_list("path", "pending", "delay"):
        with suppress(PastviewError, OSError):
            if (file := store.directory.read(path)) is None:
                continue
            reason = delay if pending else ""
            if not os.access(Path(store.root, path).parent, os.W_OK):
                reason = Message("its folder is read-only")
            try:
                if not removing:
                    check_replaceable(file)
            except WriteDeferred as refusal:
                reason = str(refusal)
            if reason:
                yield _delayed(path, reason), file.data


def _settings_containing(store: Store, redaction: Redaction, by: Caller) -> Iterator[str]:
    """Yield a message for each kind of setting that contains the phrase. Only an owner may change those."""
    tokens = Token.objects.filter(Q(store_id=store.id, revoked_at=None) | Q(store_id=None))
    folders = ("read_prefixes", "write_prefixes")
    grants = Grant.objects.filter(Q(store_id=store.id) | Q(store_id=None))
    requested_names = LoginRequest.objects.values_list("machine")
    identities = Identity.objects.values_list("issuer", "subject")
    lists = [getattr(store, field.name) for field in Store._meta.fields if isinstance(field, ArrayField)]
    holds, webhooks = Hold.objects.filter(store=store), Webhook.objects.filter(Q(store=store) | Q(store=None))
    for values, detail in (
        (
            [*tokens.values_list("name", "prefix", *folders), *requested_names],
            Message("The name or the prefix of a token contains the phrase."),
        ),
        (grants.values_list(*folders), Message("A folder of a user's role contains the phrase.")),
        ([store.name, store.root, *lists], Message("The store's name, directory or settings contain the phrase.")),
        (holds.values_list("prefix"), Message("The prefix of a hold contains the phrase.")),
        (webhooks.values_list("url"), Message("The address of a webhook contains the phrase.")),
        ([*User.objects.values_list("username"), *identities], Message("The name of a user contains the phrase.")),
    ):
        if redaction.is_in(list(values)):
            yield detail
    if entries_containing(store, redaction, by=by).kept:
        yield Message("The server's audit log contains the phrase, in entries that are not about this store.")
