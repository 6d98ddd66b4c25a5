"""Lists the places that forgetting leaves as they are, so that the preview and the result can name them."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from django.contrib.auth.models import User
from django.contrib.postgres.fields import ArrayField
from django.db.models import Q, QuerySet

from memory.access.models import Token
from memory.access.roles import Caller
from memory.core.errors import PastviewError
from memory.core.messages import Message
from memory.disk.replace import WriteDeferred, check_replaceable
from memory.disk.traces import files_holding
from memory.forgetting.audit_entries import entries_holding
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
    """False if it could not be searched."""
    delayed: bool = False
    """It is a memory's file, which Pastview rewrites as soon as it can."""


def file_holds(redaction: Redaction, data: bytes) -> bool:
    """Searches a file's bytes, and the past texts that its history block rebuilds."""
    texts = [data]
    with suppress(PastviewError, NewerFormat):
        texts.extend(past.text for past in file_versions(parse_file(data)))
    return redaction.is_in(texts)


def places_of_memories(store: Store, memories: Collection[int]) -> list[RemainingCopy]:
    """Returns the files of whole memories that will not be rewritten or removed."""
    tracked = TrackedFile.objects.filter(store=store, revision__memory__in=memories)
    skipped = _skipped_paths(store)
    unmanaged = [path for path in _paths(tracked) if path in skipped or store.directory.refusal(path)]
    # In observe mode the file is removed, which needs no right to write to it.
    blocked = _blocked_files(store, tracked.exclude(path__in=unmanaged), removing=not store.inline)
    return [*(RemainingCopy(path, _UNMANAGED) for path in unmanaged), *(place for place, _ in blocked)]


def places_of_phrase(
    store: Store, redaction: Redaction, memories: Collection[int], *, by: Caller
) -> list[RemainingCopy]:
    """Returns the files and the settings that will still hold the phrase. `memories` are those that hold it."""
    tracked, skipped = TrackedFile.objects.filter(store=store), _skipped_paths(store)
    managed = {path for path in _paths(tracked) if path not in skipped and not store.directory.refusal(path)}
    unread = Message("A repository's history may hold it, and is not searched.")
    files = files_holding(Path(store.root), redaction.is_in, other_than=managed)
    places = [
        RemainingCopy(path, unread, certain=False) if path.endswith("/") else RemainingCopy(path, _UNMANAGED)
        for path in sorted({*files, *filter(redaction.is_in, skipped)})
    ]
    # A pending write can be left from an earlier forgetting, after which only the file holds the phrase.
    due = tracked.filter(Q(revision__memory__in=memories) | Q(pending=True))
    for place, data in _blocked_files(store, due):
        if place.path in managed and (redaction.is_in(place.path) or file_holds(redaction, data)):
            places.append(place)
    return [*places, *(RemainingCopy("", detail) for detail in _settings_holding(store, redaction, by))]


def with_files_left(store: Store, planned: list[RemainingCopy], left: Collection[str]) -> list[RemainingCopy]:
    """Corrects the preview's places after a forgetting. `left` are the paths whose files it could not finish."""
    tracked = TrackedFile.objects.filter(store=store)
    expected = [place.path for place in planned if place.delayed]
    delays = dict(tracked.filter(pending=True, path__in=[*left, *expected]).values_list("path", "delay"))
    places = [place for place in planned if not place.delayed]
    held_open = Message("another program may still have its old copy open")
    unfinished = {*left, *delays} - {place.path for place in places}
    return [*(_delayed(path, delays.get(path) or held_open) for path in sorted(unfinished)), *places]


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
    """Yields each of `files` that can't be replaced now, with its bytes."""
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


def _settings_holding(store: Store, redaction: Redaction, by: Caller) -> Iterator[str]:
    """Yields a sentence for each kind of setting that holds it. Changing those is for an owner to decide."""
    tokens = Token.objects.filter(Q(store_id=store.id, revoked_at=None) | Q(store_id=None))
    lists = [getattr(store, field.name) for field in Store._meta.fields if isinstance(field, ArrayField)]
    holds, webhooks = Hold.objects.filter(store=store), Webhook.objects.filter(store=store)
    for values, detail in (
        (tokens.values_list("name", "prefix"), Message("The name or the prefix of a token holds it.")),
        ([store.name, store.root, *lists], Message("The store's name, directory or settings hold it.")),
        (holds.values_list("prefix"), Message("The prefix of a hold has it.")),
        (webhooks.values_list("url"), Message("The address of a webhook holds it.")),
        (User.objects.values_list("username"), Message("The name of a user holds it.")),
    ):
        if redaction.is_in(list(values)):
            yield detail
    if entries_holding(store, redaction, by=by).kept:
        yield Message("The server's audit log holds it, in entries that are not about this store.")
