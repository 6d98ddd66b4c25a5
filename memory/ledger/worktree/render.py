"""Renders a revision as the bytes of its file: the text alone, or in inline mode the text and a history block."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from memory.core.errors import Damaged
from memory.ledger.models import Before, Erasure, Revision, Store
from memory.ledger.read.content import diff_text, readable_texts
from memory.ledger.worktree import queries
from memory.ledger.worktree.queries import PastRevision
from memory.ledger.write.staging import keys_from_json
from memory.text.encoding import is_utf8
from memory.text.format.delta_chain import make_reverse_diff
from memory.text.format.file_history import entries_of, file_versions
from memory.text.format.history_block import ENTRY_CAP, Block, HistoryEntry, LegacyMark, Op, block_limit
from memory.text.format.memory_file import parse_file, render_file


class Rendering(NamedTuple):
    data: bytes
    block_version: int | None


def render(
    store: Store, heads: Sequence[Revision], known_texts: Mapping[int, bytes] = {}
) -> dict[int, Rendering | None]:
    """Return each head's file by revision id, or None where it should have no file. Damaged heads are left out."""
    texts = readable_texts(head for head in heads if head.id not in known_texts) | dict(known_texts)
    heads = [head for head in heads if head.id in texts]
    # With no block to say "deleted", the only way to say it is to remove the file.
    renderings = {head.id: None if head.deleted else Rendering(texts[head.id], None) for head in heads}
    by_limit: dict[int, dict[int, Revision]] = defaultdict(dict)
    for head in heads:
        if store.writes_block_to(head.path) and not head.legacy and is_utf8(texts[head.id]):
            by_limit[block_limit(store.max_block_bytes, head.size)][head.id] = head
    for limit, group in by_limit.items():
        for head_id, recent in queries.recent_history(group, limit).items():
            head = group[head_id]
            forgotten = head.deleted and not head.size and any(p.erasure == Erasure.FORGOTTEN for p in recent[1:2])
            if not forgotten:
                data = render_file(texts[head_id], _block(head, recent), limit)
                renderings[head_id] = Rendering(data, head.data_version)
    return renderings


def _block(head: Revision, recent: list[PastRevision]) -> Block:
    """Build the history block of a head from its recent revisions, newest first."""
    entries, truncated = [], True
    for past, older in zip(recent[:ENTRY_CAP], [*recent[1:], None], strict=False):
        reaches_older = older is not None and not older.erasure and past.reverse_diff is not None
        upgraded = older if older and older.legacy and reaches_older else None
        entries.append(
            HistoryEntry(
                data_version=past.data_version,
                op=Op(past.op),
                reverse_diff=diff_text(past.reverse_diff) if reaches_older else "" if past.op == Op.DELETE else None,
                sha256=past.sha256,
                former_path=past.former_path or None,
                legacy=upgraded and LegacyMark(upgraded.data_version, upgraded.sha256),
                unknown_keys=keys_from_json(past.unknown_keys),
            )
        )
        if upgraded or not reaches_older:
            truncated = past.before == Before.DROPPED if older is None else not upgraded
            if older is None and past.carried is not None and past.before == Before.NOTHING:
                entries, truncated = _with_carried(head, entries, past.carried)
            break
    keys = keys_from_json(head.memory.unknown_keys)
    return Block(head.data_version, head.deleted, entries, head.memory.uid, truncated, keys)


def _with_carried(head: Revision, entries: list[HistoryEntry], carried: bytes) -> tuple[list[HistoryEntry], bool]:
    """Append the entries of the file's unimported history block. Return all entries, and whether some were cut off."""
    file, arrival = parse_file(carried), entries[-1]
    claimed = entries_of(file.block) if file.block else []
    older: list[HistoryEntry] = []
    with suppress(Damaged):
        for entry, _ in zip(claimed, file_versions(file), strict=False):
            older.append(replace(entry, legacy=None))
    if not older or older[0].data_version >= arrival.data_version:
        return entries, True
    first = Revision.objects.get(branch_id=head.branch_id, memory=head.memory_id, data_version=arrival.data_version)
    text = readable_texts([first]).get(first.id)
    reverse_diff = None if text is None else make_reverse_diff(text, file.block_text)
    if reverse_diff is None:
        return entries, True
    joined = [*entries[:-1], replace(arrival, op=Op.UPDATE, reverse_diff=reverse_diff), *older][:ENTRY_CAP]
    return joined, joined[-1].op != Op.CREATE
