"""A plain model of what a store should contain, and random changes to apply to both."""

from itertools import count
from typing import NamedTuple

from tests.support.api import delete, put, rename

PATHS = ["a.md", "b.md", "c.md", "n/a.md", "n/记忆.md"]
LINES = ["alpha\n", "beta\r\n", "记忆\n", "🅱", "```\n", "-->", "\n"]
MEMORY_IDS = count()


class State(NamedTuple):
    path: str
    text: str
    live: bool


class Model:
    def __init__(self):
        self.memories, self.at_paths = {}, {}

    def live(self):
        return {state.path: state.text for state in self.memories.values() if state.live}

    def place(self, memory, state):
        self.at_paths = {path: occupant for path, occupant in self.at_paths.items() if occupant != memory}
        self.memories[memory] = state
        if state.live or state.path not in self.at_paths:
            self.at_paths[state.path] = memory

    def apply(self, change):
        path = change["path"]
        memory = self.at_paths.get(path, None)
        if change["op"] == "put":
            self.place(next(MEMORY_IDS) if memory is None else memory, State(path, change["text"], True))
        elif change["op"] == "delete":
            self.place(memory, self.memories[memory]._replace(live=False))
        else:
            self.place(memory, self.memories[memory]._replace(path=change["to"]))

    def restore(self, then):
        for memory, state in list(self.memories.items()):
            if state.live and not (memory in then and then[memory].live):
                self.place(memory, state._replace(live=False))
        for memory, state in then.items():
            if state.live:
                self.place(memory, state)


def random_changes(chance, live):
    free = chance.sample(PATHS, len(PATHS))
    for _ in range(chance.randint(1, 2)):
        path = free.pop()
        roll = chance.random() if path in live else 0
        if roll < 0.4:
            yield put(path, "".join(chance.choices(LINES, k=chance.randrange(8))))
        elif roll < 0.8 and (target := next((other for other in free if other not in live), None)):
            free.remove(target)
            yield rename(path, target)
        else:
            yield delete(path)
