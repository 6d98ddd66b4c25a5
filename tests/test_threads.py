import threading
from types import SimpleNamespace

from console.runtime.threads import Dispatcher
from memory.core.limits import LIMITS
from tests.support.processes import eventually


class Task:
    def __init__(self, gate, fails=False):
        self.gate, self.fails, self.thread, self.cancelled = gate, fails, None, False

    def service(self):
        self.thread = threading.current_thread()
        self.gate.wait()
        if self.fails:
            raise RuntimeError("on purpose")

    def cancel(self):
        self.cancelled = True


def test_tasks_past_the_limit_wait_and_a_failure_costs_no_thread():
    dispatcher, gate = Dispatcher(2), threading.Event()
    tasks = [Task(gate, fails=number < 2) for number in range(6)]
    for task in tasks:
        dispatcher.add_task(task)
    eventually(lambda: tasks[0].thread and tasks[1].thread)
    assert [task.thread for task in tasks[2:]] == [None] * 4
    gate.set()
    eventually(lambda: all(task.thread for task in tasks))
    assert len({task.thread for task in tasks}) == 2


def test_a_shutdown_cancels_what_has_not_started():
    dispatcher, gate = Dispatcher(1), threading.Event()
    running, waiting = Task(gate), Task(gate)
    dispatcher.add_task(running)
    dispatcher.add_task(waiting)
    dispatcher.shutdown(0)
    gate.set()
    dispatcher.shutdown(60)
    assert (bool(running.thread), running.cancelled, waiting.thread, waiting.cancelled) == (True, False, None, True)


def test_reserved_threads_wait_only_briefly_for_a_lock(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 100)
    monkeypatch.setattr("console.runtime.threads.time", clock)
    dispatcher = Dispatcher(2, reserved=1)
    with dispatcher.waiting_for("index") as first:
        clock.monotonic = lambda: 105
        with dispatcher.waiting_for("index") as stuck, dispatcher.waiting_for("another") as healthy:
            assert (first, stuck, healthy) == (LIMITS.wait_seconds, 0, 2)
    with dispatcher.waiting_for("index") as later:
        assert later == LIMITS.wait_seconds
