"""Random writes, deletes, renames, outside edits and restores, against a model that keeps whole snapshots."""

import random
from itertools import count
from typing import NamedTuple

import pytest

from memory.text.encoding import sha256
from memory.text.format.file_history import read_file_at
from tests.support.api import delete, put, rename

PATHS = ["a.md", "b.md", "c.md", "n/a.md", "n/记忆.md"]
LINES = ["alpha\n", "beta\r\n", "记忆\n", "🅱", "```\n", "-->", "\n"]
# Not in the model, because that is copied, and Python 3.14 can't copy a counter.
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


@pytest.mark.parametrize("seed", range(4))
def test_every_past_view_matches_the_model(either_bench, seed):
    bench, chance, model = either_bench, random.Random(seed), Model()
    snapshots = {bench.head(): ({}, {})}
    for step in range(40):
        roll = chance.random()
        if roll < 0.25:
            target = chance.choice(list(snapshots))
            version = bench.restore(target)["data_version"]
            model.restore(snapshots[target][0])
        elif roll < 0.35:
            change = put(chance.choice(PATHS), f"outside {step}\n")
            bench.save(change["path"], change["text"])
            version = bench.scan()
            model.apply(change)
        else:
            changes = list(random_changes(chance, model.live()))
            version = bench.commit(*changes)
            for change in changes:
                model.apply(change)
        assert bench.live_texts_on_disk() == model.live()
        assert snapshots.setdefault(version, (dict(model.memories), dict(model.at_paths)))[0] == model.memories

    for version, (memories, occupied) in snapshots.items():
        live = {state.path: state.text for state in memories.values() if state.live}
        assert bench.listing(version) == {path: sha256(text.encode()) for path, text in live.items()}
        for path in PATHS:
            assert bench.read(path, version) == live.get(path, "deleted" if path in occupied else "not_found")
        assert set(bench.found("alpha", version)) == {path for path, text in live.items() if "alpha" in text}
        for memory, state in memories.items():
            if bench.store.inline and state.live and model.memories[memory].live:
                assert read_file_at(bench.parsed(model.memories[memory].path), version).decode() == state.text
