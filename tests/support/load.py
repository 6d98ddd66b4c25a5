"""Putting a server under load, and letting it come to rest."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from tests.support.bench import leftovers, live_texts_on_disk
from tests.support.processes import eventually


@contextmanager
def meanwhile(*tasks):
    """Calls each task with 0, 1, 2, … until the block ends."""
    stop = threading.Event()

    def repeat(task):
        for number in count():
            if stop.is_set():
                return
            task(number)

    with ThreadPoolExecutor(len(tasks)) as pool:
        running = [pool.submit(repeat, task) for task in tasks]
        try:
            yield
        finally:
            stop.set()
        for future in running:
            future.result()


def settle(api, home, root):
    eventually(lambda: api.scan() and not leftovers(root, home.path / "locks"))
    assert (api.findings(), api.texts()) == ([], live_texts_on_disk(root))
