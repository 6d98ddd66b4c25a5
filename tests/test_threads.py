import asyncio
import threading
from types import SimpleNamespace

from console.runtime.threads import Pool
from memory.core import waiting
from memory.core.limits import LIMITS


class Task:
    def __init__(self, gate, *, fails=False, waits_long=False):
        self.gate, self.fails, self.waits_long, self.thread = gate, fails, waits_long, None

    def __call__(self):
        self.thread = threading.current_thread()
        if self.waits_long:
            with waiting.long_wait():
                self.gate.wait()
        self.gate.wait()
        if self.fails:
            raise RuntimeError("on purpose")


async def started(*tasks):
    async with asyncio.timeout(60):
        while not all(task.thread for task in tasks):
            await asyncio.sleep(0.005)


def test_tasks_past_the_limit_wait_and_a_failure_costs_no_thread():
    async def scenario():
        pool, gate = Pool(2, at_once=1), threading.Event()
        tasks = [Task(gate, fails=number < 2) for number in range(6)]
        results = asyncio.gather(*map(pool.run, tasks), return_exceptions=True)
        await started(*tasks[:2])
        assert [task.thread for task in tasks[2:]] == [None] * 4
        gate.set()
        assert [result is None for result in await results] == [False] * 2 + [True] * 4
        assert len({task.thread for task in tasks}) == 2

    asyncio.run(scenario())


def test_a_long_wait_gives_its_place_to_another_task_and_the_limit_holds_afterwards():
    async def scenario():
        pool, slow, later = Pool(1, at_once=1), threading.Event(), threading.Event()
        waiter = asyncio.ensure_future(pool.run(task := Task(slow, waits_long=True)))
        await started(task)
        assert await pool.run(lambda: "answered") == "answered"
        slow.set()
        await waiter
        first, second = Task(later), Task(later)
        results = asyncio.gather(pool.run(first), pool.run(second))
        await started(first)
        later.set()
        await results
        assert first.thread is second.thread is not task.thread

    asyncio.run(scenario())


def test_idle_threads_end_except_one(monkeypatch):
    async def scenario():
        pool, gate = Pool(3, at_once=1), threading.Event()
        tasks = [Task(gate) for _ in range(3)]
        results = asyncio.gather(*map(pool.run, tasks))
        await started(*tasks)
        gate.set()
        await results
        monkeypatch.setattr("console.runtime.threads._IDLE_SECONDS", -1)
        pool.end_idle_threads()
        kept = await pool.run(threading.current_thread)
        for thread in {task.thread for task in tasks} - {kept}:
            thread.join(60)
        assert [task.thread for task in tasks if task.thread.is_alive()] == [kept]

    asyncio.run(scenario())


def test_reserved_threads_wait_only_briefly_for_a_lock(monkeypatch):
    async def new_pool():
        return Pool(2, at_once=1, reserved=1)

    pool, clock = asyncio.run(new_pool()), SimpleNamespace(monotonic=lambda: 100)
    monkeypatch.setattr("console.runtime.threads.time", clock)
    with pool.waiting_for("index") as first:
        clock.monotonic = lambda: 105
        with pool.waiting_for("index") as stuck, pool.waiting_for("another") as healthy:
            assert (first, stuck, healthy) == (LIMITS.wait_seconds, 0, 2)
    with pool.waiting_for("index") as later:
        assert later == LIMITS.wait_seconds
