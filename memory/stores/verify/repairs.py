"""Repairs damaged texts and files. A text is only ever replaced by a copy that has the recorded hash."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import cast

from django.db import transaction

from memory.access.roles import Source
from memory.core.errors import PastviewError
from memory.disk.locks import lock_paths
from memory.ledger.models import Payload, Revision, Store, TrackedFile
from memory.ledger.read.content import LONGEST_SEGMENT, SEGMENT_LENGTH, diff_text
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import current_heads, reload_ledger
from memory.ledger.worktree.queries import mark_pending
from memory.ledger.worktree.scan import sync_paths
from memory.text.encoding import sha256
from memory.text.format.delta_chain import Delta, make_reverse_diff, replay
from memory.text.format.file_history import file_versions
from memory.text.format.history_block import NewerFormat
from memory.text.format.memory_file import parse_file


def repair_texts(store: Store, memory_ids: Iterable[int]) -> None:
    """Store these memories' texts and diffs again, from any intact copies in the ledger and in their files."""
    for head in current_heads(store.main, memory_ids).values():
        with lock_paths(Path(store.lock_folder), [head.path]), transaction.atomic():
            revisions = Revision.objects.filter(branch_id=head.branch_id, memory=head.memory_id)
            chain = list(revisions.order_by("-data_version"))
            payloads = Payload.objects.in_bulk([revision.id for revision in chain])
            texts = _recover(chain, payloads, _texts_in_file(store, head.path))
            _encode(chain, payloads, texts)
            if store.inline and store.directory.status(head.path):
                mark_pending(store.main, [head.path])


def _texts_in_file(store: Store, path: str) -> Iterator[bytes]:
    with suppress(PastviewError, NewerFormat):
        if content := store.directory.read(path):
            file = parse_file(content.data)
            yield from (content.data, file.text)
            yield from (past.text for past in file_versions(file))


def _recover(newest_first: list[Revision], payloads: dict[int, Payload], copies: Iterable[bytes]) -> dict[str, bytes]:
    """Return every recoverable text by hash. An intact text with an intact diff also gives the text before it."""
    stored = (cast(bytes, payload.full_text) for payload in payloads.values() if payload.full_text is not None)
    texts = {sha256(text): text for text in [*copies, *stored]}
    for newer, older in pairwise(newest_first):
        if newer.sha256 in texts and older.sha256 not in texts and newer.id in payloads:
            deltas = [Delta(None, diff_text(cast(bytes, payloads[newer.id].reverse_diff))), Delta(older.sha256, None)]
            with suppress(PastviewError):
                *_, texts[older.sha256] = replay(texts[newer.sha256], deltas)
    return texts


def _encode(newest_first: list[Revision], payloads: dict[int, Payload], texts: dict[str, bytes]) -> None:
    """Save new full texts and diffs. A revision whose text was not recovered is left alone, and stays damaged."""
    recovered = [None if revision.erasure else texts.get(revision.sha256) for revision in newest_first]
    reachable = False
    for depth, (revision, text, older) in enumerate(zip(newest_first, recovered, [*recovered[1:], None], strict=True)):
        if text is None:
            reachable = False
            continue
        payload = payloads.get(revision.id) or Payload(revision=revision)
        reverse_diff = None if older is None else make_reverse_diff(text, older)
        payload.reverse_diff = None if reverse_diff is None else reverse_diff.encode()
        payload.full_text = None if reachable and depth % SEGMENT_LENGTH else text
        payload.save()
        reachable = reverse_diff is not None
    # Mark the segment as full, so that the next write starts a new one and this one never gets too long to read.
    Revision.objects.filter(id=newest_first[0].id).update(segment_length=LONGEST_SEGMENT)


def repair_files(store: Store, paths: list[str]) -> None:
    """Record any outside edits of the files, then write those that are outdated or missing from the ledger."""
    sync_paths(store, paths, Source.SCAN)
    for path in paths:
        with suppress(PastviewError), lock_and_sync(store.main, [path]) as states:
            state = states[path]
            if state.file and state.head and not state.lagging and sha256(state.parsed.text) != state.head.sha256:
                # The tracked file is wrong. Without it, the scan that follows records the file as it is.
                TrackedFile.objects.filter(id=state.tracked.id).delete()
            elif store.inline or state.lagging or state.file is None:
                mark_pending(store.main, [path])
                reload_ledger(store.main, states)


def remove_unfinished_temporaries(store: Store, paths: Iterable[str]) -> None:
    """Remove the temporary files that Pastview wrote. A displaced file may contain someone's text, and is kept."""
    for path in paths:
        if path.endswith(".new"):
            with suppress(OSError, PastviewError), store.directory.folder_of(path) as (folder, name):
                os.unlink(name, dir_fd=folder)
