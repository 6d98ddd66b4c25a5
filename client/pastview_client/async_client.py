"""The async forms of `Client` and `Task`. Each method runs the synchronous one of the same name."""

from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from types import TracebackType
from typing import Any, Concatenate

import anyio
from typing_extensions import Self

from pastview_client._bridge import Arguments, AsyncTransport, awaited, iterated
from pastview_client.client import Client
from pastview_client.memories import Memories
from pastview_client.task import Task


class AsyncMemories:
    """The reads and writes that an `AsyncClient` and an `AsyncTask` have in common."""

    _sync: Memories

    read_memory = awaited(Memories.read_memory)
    read_memories = awaited(Memories.read_memories)
    read_all = iterated(Memories.read_all)
    grep = iterated(Memories.grep)
    search = awaited(Memories.search)
    context = awaited(Memories.context)
    list_memories = iterated(Memories.list_memories)
    history = iterated(Memories.history)
    diff = awaited(Memories.diff)
    blame = awaited(Memories.blame)
    write_memory = awaited(Memories.write_memory)
    delete_memory = awaited(Memories.delete_memory)
    rename_memory = awaited(Memories.rename_memory)
    batch = awaited(Memories.batch)


class AsyncTask(AsyncMemories):
    """A `Task` for async code. `async with` finishes it, unless the code in it is cancelled."""

    _sync: Task

    def __init__(self, task: Task) -> None:
        self._sync = task
        self.id, self.data_version, self.branch = task.id, task.data_version, task.branch
        self._turn = anyio.Lock()

    @property
    def outcome(self) -> str | None:
        return self._sync.outcome

    finish = awaited(Task.finish)
    plan_merge = awaited(Task.plan_merge)
    merge = awaited(Task.merge)
    report_reads = awaited(Task.report_reads)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await awaited(Task.__exit__)(self, kind, error, trace)


class _PendingTask(Coroutine[Any, Any, AsyncTask]):
    """A coroutine that returns a task. `async with` awaits it, and then enters the task."""

    def __init__(self, coroutine: Coroutine[Any, Any, AsyncTask]) -> None:
        self._coroutine = coroutine

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Generator[Any, None, AsyncTask]:
        return self._coroutine.__await__()

    async def __aenter__(self) -> AsyncTask:
        self._task = await self._coroutine
        return self._task

    async def __aexit__(self, *failure: Any) -> None:
        await self._task.__aexit__(*failure)


def _pending(
    method: Callable[Concatenate[Any, Arguments], Task],
) -> Callable[Concatenate[Any, Arguments], _PendingTask]:
    """Return the async form of a method that returns a task, for use with `await` or with `async with`."""

    @wraps(method)
    def call(self: Any, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> _PendingTask:
        async def task() -> AsyncTask:
            return AsyncTask(await awaited(method)(self, *arguments, **options))

        return _PendingTask(task())

    return call


class _BridgedClient(Client):
    _transport_class = AsyncTransport


class AsyncClient(AsyncMemories):
    """A `Client` for async code. Any number of coroutines in one event loop can share it."""

    def __init__(
        self,
        url: str | None = None,
        store: str | None = None,
        token: str | None = None,
        *,
        branch: str | None = None,
        timeout: float = 120,
        retries: int = 5,
    ) -> None:
        self._sync = _BridgedClient(url, store, token, branch=branch, timeout=timeout, retries=retries)

    head = awaited(Client.head)
    changes = iterated(Client.changes)
    task = _pending(Client.task)
    resume_task = _pending(Client.resume_task)
    export_tasks = iterated(Client.export_tasks)
    add_traces = awaited(Client.add_traces)

    list_tags = iterated(Client.list_tags)
    create_tag = awaited(Client.create_tag)
    delete_tag = awaited(Client.delete_tag)
    preview_restore = awaited(Client.preview_restore)
    restore = awaited(Client.restore)

    list_proposals = iterated(Client.list_proposals)
    read_proposal = awaited(Client.read_proposal)
    create_branch = awaited(Client.create_branch)
    open_proposal = awaited(Client.open_proposal)
    comment_on_proposal = awaited(Client.comment_on_proposal)
    approve_proposal = awaited(Client.approve_proposal)
    merge_proposal = awaited(Client.merge_proposal)
    resolve_proposal = awaited(Client.resolve_proposal)
    reject_proposal = awaited(Client.reject_proposal)

    close = awaited(Client.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()
