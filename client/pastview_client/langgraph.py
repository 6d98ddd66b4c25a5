"""A LangGraph store over one Pastview store or one task. It needs the `langgraph` extra."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import datetime, timezone
from functools import partial
from itertools import islice, takewhile
from os.path import commonprefix
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    validate_op_namespace,
)

from pastview_client._editor import outcome
from pastview_client._frameworks import blocking, is_saved
from pastview_client._items.filters import meets, passes
from pastview_client._items.paths import address_of, folder_of, path_of
from pastview_client._items.text import is_always_a_field, text_of, value_of
from pastview_client._paths import as_folder, composed
from pastview_client.async_client import AsyncMemories
from pastview_client.errors import Forbidden, InvalidInput, NotFound, PastviewError
from pastview_client.memories import Memories
from pastview_client.models import Change, Delete, Hit, Listed, Memory, Put, Written
from pastview_client.task import Task

__all__ = ["NotSaved", "PastviewStore"]

_SCANNED_AT_ONCE = 500
# The server's limits for one search.
_MOST_HITS, _MOST_FIELD_FILTERS, _LONGEST_QUERY = 1000, 20, 4000


class NotSaved(PastviewError):
    """A put or a delete waits for review, or lost a merge. `written` has the proposal and the merges."""

    def __init__(self, written: Written) -> None:
        super().__init__(outcome(written, ""), "held" if written.held else "superseded")
        self.written = written


class PastviewStore(BaseStore):
    """A LangGraph store that keeps each item as the memory `folder/NAMESPACE/KEY.md`."""

    def __init__(self, memories: Memories | AsyncMemories, *, folder: str = "") -> None:
        self._memories, self._folder = blocking(memories), composed(as_folder(folder))

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the reads, and then write all puts and deletes as one batch. The reads don't see those writes."""
        ops = list(ops)
        for op in ops:
            if not isinstance(op, Op):
                raise ValueError(f"Unknown operation type: {type(op)}")
            validate_op_namespace(op)
        texts = {self._path(op): _text_to_put(op) for op in ops if isinstance(op, PutOp)}
        wanted = [self._path(op) for op in ops if isinstance(op, GetOp) and op.namespace]
        memories = self._memories.read_memories(wanted) if wanted else {}
        results = [self._result(op, memories) for op in ops]
        if texts:
            with self._memories._turn if isinstance(self._memories, Task) else nullcontext():
                self._write(texts)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _result(self, op: Op, memories: Mapping[str, Memory]) -> Result:
        if isinstance(op, GetOp):
            memory = memories.get(self._path(op))
            return Item(namespace=op.namespace, key=op.key, **_contents(memory)) if memory else None
        if isinstance(op, PutOp):
            return None
        if min(op.offset, op.limit) < 0:
            raise ValueError("The limit and the offset can't be negative.")
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        if op.limit == 0:
            return []
        return [
            SearchItem(*address, **_contents(memory), score=memory.score if isinstance(memory, Hit) else None)
            for memory in (self._search(op, op.query) if op.query and op.query.strip() else self._browse(op))
            if (address := self._address(memory))
        ]

    def _write(self, texts: Mapping[str, str | None]) -> None:
        """Write the texts as one batch. None deletes a memory."""
        changes: list[Change] = [Put(path, text) for path, text in texts.items() if text is not None]
        changes += map(Delete, self._existing(path for path, text in texts.items() if text is None))
        if changes:
            written = self._memories.batch(changes, message="LangGraph store")
            if not is_saved(written):
                raise NotSaved(written)

    def _existing(self, paths: Iterable[str]) -> Iterator[str]:
        """Yield the paths that have a memory. It uses listings, so that a task records no read of the texts."""
        by_folder = defaultdict(set)
        for path in paths:
            by_folder[path.rpartition("/")[0]].add(path)
        for siblings in by_folder.values():
            listing = self._memories.list_memories(commonprefix(list(siblings)))  # noqa: RUF071
            yield from (item.path for item in listing if composed(item.path) in siblings)

    def _search(self, op: SearchOp, query: str) -> Sequence[Hit]:
        """Return the best hits. It asks for no more than it needs, since a task records every hit."""
        prefix, conditions = self._folder + folder_of(op.namespace_prefix), op.filter or {}
        fields, end = _field_filters(conditions), op.offset + op.limit
        limit = min(end, _MOST_HITS)
        while True:
            hits = self._memories.search(query[:_LONGEST_QUERY], limit=limit, prefix=prefix, fields=fields)
            kept = [hit for hit in hits if self._address(hit) and passes(value_of(hit.text), conditions)]
            if len(kept) >= end or len(hits) < limit or limit == _MOST_HITS:
                return kept[op.offset : end]
            limit = min(limit * 4, _MOST_HITS)

    def _browse(self, op: SearchOp) -> Sequence[Memory]:
        """Return the memories that pass the filter, in the order of their paths."""
        prefix, memories = self._folder + folder_of(op.namespace_prefix), self._memories
        conditions = op.filter or {}

        def passing(texts: Iterable[Memory]) -> Iterator[Memory]:
            return (memory for memory in texts if passes(value_of(memory.text), conditions))

        items: Iterator[Listed]
        if conditions:
            items = passing(_peek_all(memories, prefix) if isinstance(memories, Task) else memories.read_all(prefix))
        else:
            items = memories.list_memories(prefix)
        items = filter(self._address, items)
        # A task's listing includes erased and withheld items, which count towards neither the offset nor the limit.
        if isinstance(memories, Task):
            # Only the task itself can tell what a schema withholds from its scope.
            _read_next(items, op.offset, partial(_read if memories._has_scope else _peek, memories))
        else:
            items = islice(items, op.offset, None)
        # Reading at the listing's version would leave out legacy files. So a text may be newer, and is checked again.
        return _read_next(items, op.limit, lambda group: passing(_read(memories, group)))

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        prefix = next((condition.path for condition in conditions if condition.match_type == "prefix"), ())
        fixed = tuple(takewhile(lambda label: label != "*", prefix))
        addresses = map(self._address, self._memories.list_memories(self._folder + folder_of(fixed)))
        namespaces = {namespace for namespace, _ in filter(None, addresses)}
        matching = {each[: op.max_depth] for each in namespaces if all(meets(each, c) for c in conditions)}
        return sorted(matching)[op.offset : op.offset + op.limit]

    def _path(self, op: GetOp | PutOp) -> str:
        return self._folder + path_of(op.namespace, op.key)

    def _address(self, item: Listed) -> tuple[tuple[str, ...], str] | None:
        return address_of(composed(item.path).removeprefix(self._folder))


def _text_to_put(op: PutOp) -> str | None:
    if op.value is None:
        return None
    if not op.namespace:
        raise InvalidNamespaceError("Namespace cannot be empty.")
    if op.ttl is not None:
        raise NotImplementedError("PastviewStore keeps an item until it is deleted, so ttl must be None.")
    try:
        return text_of(op.value)
    except (TypeError, ValueError) as error:
        detail = f"The value of {op.key!r} in {op.namespace} can't be stored as JSON: {error}."
        raise InvalidInput(detail, "invalid_input") from error


def _contents(memory: Memory | Hit) -> dict[str, Any]:
    """Return an item's value and times. LangGraph needs both times, even for a memory whose age is unknown."""
    updated_at = memory.updated_at or datetime.fromtimestamp(0, timezone.utc)
    return {"value": value_of(memory.text), "created_at": memory.created_at or updated_at, "updated_at": updated_at}


def _field_filters(conditions: Mapping[str, Any]) -> list[str]:
    """Return field filters that every value which meets the conditions passes, so that the server can apply them."""
    return [
        f"{name}={wanted}"
        for name, wanted in conditions.items()
        if isinstance(wanted, str) and wanted.isprintable() and len(wanted) < 200 and is_always_a_field(name, wanted)
    ][:_MOST_FIELD_FILTERS]


def _read_next(items: Iterator[Listed], count: int, read: Callable[[list[Listed]], Iterable[Memory]]) -> list[Memory]:
    """Pass the next items to `read`, which may leave some out, until it has returned `count` memories."""
    memories: list[Memory] = []
    while group := list(islice(items, count - len(memories))):
        memories += read(group)
    return memories


def _read(memories: Memories, items: Sequence[Listed]) -> Iterable[Memory]:
    return memories.read_memories(item.path for item in items).values()


def _peek(task: Task, items: Sequence[Listed]) -> Iterable[Memory]:
    """Return the texts of a task's items. They are read outside the task where possible, so that it records no read."""
    hashes = {item.path: item.sha256 for item in items}
    memories: dict[str, Memory] = {}
    with suppress(NotFound, Forbidden):
        memories = Memories(task._transport).read_memories(hashes, task.data_version)
    # The task may have written a text, or read another branch.
    memories = {path: memory for path, memory in memories.items() if memory.sha256 == hashes[path]}
    memories |= task.read_memories(hashes.keys() - memories.keys())
    return [memories[path] for path in hashes if path in memories]


def _peek_all(task: Task, prefix: str) -> Iterator[Memory]:
    listing = task.list_memories(prefix)
    while items := list(islice(listing, _SCANNED_AT_ONCE)):
        yield from _peek(task, items)
