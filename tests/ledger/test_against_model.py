"""Random writes, deletes, renames, outside edits and restores, against a model that keeps whole snapshots."""

import random

import pytest

from memory.text.encoding import sha256
from memory.text.format.file_history import read_file_at
from tests.support.api import put
from tests.support.ledger_model import PATHS, Model, random_changes

# Not in the model, because that is copied, and Python 3.14 can't copy a counter.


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
