import random
from copy import deepcopy

import pytest

from memory.ledger.models import Revision
from memory.search.embedding.embedder import embedder
from memory.text.encoding import sha256
from tests.support.api import StoreApi, delete, ok, put, refusal, rename
from tests.support.bench import embed_all
from tests.support.files import tree
from tests.support.ledger_model import PATHS, Model, random_changes


def scores(api, query, version=None, **more):
    return [
        (h["path"], round(h["score"], 5))
        for h in ok(api.get("/search", q=query, data_version=version, **more))["items"]
    ]


def test_a_branch_copies_nothing_and_neither_side_sees_the_others_writes(bench):
    early = bench.commit(put("a.md", "apple"), put("b.md", "berry"))
    bench.put("a.md", "apricot")
    branch, old = bench.branch(), bench.branch("用户/old", data_version=early)
    assert Revision.objects.count() == 3
    bench.put("later.md", "zebra")
    files, head = tree(bench.root), bench.head()
    version = branch.commit(put("own.md", "yak"), delete("b.md"))
    assert (branch.texts(), old.read("a.md")) == ({"a.md": "apricot", "own.md": "yak"}, "apple")
    assert [branch.found(word) for word in ("zebra", "yak", "berry")] == [[], ["own.md"], []]
    assert [bench.found(word) for word in ("zebra", "yak", "berry")] == [["later.md"], [], ["b.md"]]
    assert (tree(bench.root), bench.head(), version > head) == (files, head, True)
    assert [batch["change_count"] for batch in branch.all("/batches")][:3] == [2, 1, 2]
    assert refusal(bench.post("/branches", name="try")) == (409, "conflict")
    assert refusal(bench.post("/branches", name="main"))[0] == 422
    assert refusal(bench.on("absent").get("/memories")) == (404, "not_found")
    assert bench.findings() == []


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_every_view_of_every_line_matches_a_model_and_ranks_as_a_store_of_its_own(bench, make_bench, seed):
    chance, lines = random.Random(seed), [(bench, Model(), {})]
    for step in range(36):
        if step in (8, 14):
            version = chance.choice(list(lines[0][2]))
            past = {known: model for known, model in lines[0][2].items() if known <= version}
            model = deepcopy(past[version])
            lines.append((bench.branch(f"b{step}", data_version=version), model, past))
        api, model, past = chance.choice(lines)
        if past and chance.random() < 0.15:
            target = chance.choice(list(past))
            version = api.restore(target)["data_version"]
            model.restore(past[target].memories)
        else:
            changes = list(random_changes(chance, model.live()))
            version = api.commit(*changes)
            for change in changes:
                model.apply(change)
        past.setdefault(version, deepcopy(model))
    assert (bench.live_texts_on_disk(), bench.findings()) == (lines[0][1].live(), [])
    for api, now, past in lines[1:]:
        for version, model in past.items():
            live = model.live()
            assert api.listing(version) == {path: sha256(text.encode()) for path, text in live.items()}
            for path in PATHS:
                assert api.read(path, version) == live.get(path, "deleted" if path in model.at_paths else "not_found")
            assert set(api.found("alpha", version)) == {path for path, text in live.items() if "alpha" in text}
        alone = make_bench()
        alone.commit(*(put(path, text) for path, text in now.live().items()))
        assert sorted(scores(api, "alpha 记忆")) == sorted(scores(alone, "alpha 记忆"))


@pytest.mark.parametrize("order", ["fork write", "index fork write", "index write index fork"])
def test_search_by_meaning_has_the_vectors_of_a_fork(bench, endpoint, order):
    embedder.load()
    start, branch = bench.commit(put("a.md", "window seat"), put("b.md", "green tea")), bench.on("try")
    steps = {
        "fork": lambda: bench.branch(data_version=start),
        "write": lambda: bench.put("a.md", "aisle only"),
        "index": lambda: embed_all(bench),
    }
    for step in order.split():
        steps[step]()
    branch.put("b.md", "black coffee")
    branch.found("coffee")
    embed_all(bench)
    for query, path in (("window seat", "a.md"), ("black coffee", "b.md")):
        found = ok(branch.get("/search", q=query, mode="vector"))["items"][0]
        assert (found["path"], query in found["snippet"]) == (path, True)


def test_a_confined_token_reaches_only_its_branch(bench):
    bench.put("common.md", "shared")
    mine, other = bench.branch("mine"), bench.branch("other")
    bench.put("later.md", "private")
    other.put("theirs.md", "private")
    made = ok(bench.post("/tokens", name="user", role="agent", branch="mine"))
    user = StoreApi(bench.http, bench.name, made["token"])
    task = user.start()
    user.commit(put("own.md", "own"), task=task)
    assert user.texts() == mine.texts() == {"common.md": "shared", "own.md": "own"}
    assert (bench.read("own.md"), user.found("private")) == ("not_found", [])
    assert [branch["name"] for branch in user.all("/branches")] == ["mine"]
    for name in ("main", "other"):
        assert refusal(user.on(name).get("/memories")) == (403, "forbidden")
    assert user.get(f"/tasks/{other.start()}").status_code == 404
    proposal = ok(user.post("/proposals", branch="mine", message="m"))["id"]
    assert user.get(f"/proposals/{proposal}/search", q="private").status_code == 403
    ok(user.post(f"/proposals/{proposal}/reject", reason="withdrawn"))
    ok(bench.delete("/branches/mine"))
    assert user.get("/memories").status_code == 401


def test_a_branch_takes_in_the_main_line_again_and_again(bench):
    bench.commit(put("a.md", "1\n2\n3\n4\n5\n"), put("b.md", "b"), put("c.md", "c"))
    branch = bench.branch()
    before = branch.put("a.md", "one\n2\n3\n4\n5\n")
    bench.commit(put("a.md", "1\n2\n3\n4\nfive\n"), rename("b.md", "moved.md"), delete("c.md"), put("d.md", "d"))
    ok(bench.post("/syncs", branch="try"))
    assert branch.texts() == {"a.md": "one\n2\n3\n4\nfive\n", "moved.md": "b", "d.md": "d"}
    assert set(branch.listing(before)) == {"a.md", "b.md", "c.md"}
    bench.put("a.md", "uno\n2\n3\n4\nfive\n")
    conflict = bench.post("/syncs", branch="try")
    assert (conflict.status_code, branch.read("a.md")[:3]) == (202, "one")
    ok(bench.resolve(bench.proposal(conflict.json()["proposal"]), {"path": "a.md", "take": "head"}))
    bench.put("d.md", "dd")
    ok(bench.post("/syncs", branch="try"))
    proposal = branch.propose()
    [change] = proposal["changes"]
    assert bench.reviewer.approve(proposal).status_code == 200
    assert (change["merged"], change["conflict"]) == ("one\n2\n3\n4\nfive\n", None)
    assert bench.findings() == []


def test_deleting_a_branch_spares_what_tasks_consumed(bench):
    branch = bench.branch()
    branch.commit(put("used.md", "consumed"), put("idle.md", "unread"))
    task = branch.start()
    assert branch.read("used.md", task=task) == "consumed"
    branch.put("used.md", "newer")
    bench.finish(task)
    assert bench.as_role("agent").delete("/branches/try").status_code == 403
    assert ok(bench.delete("/branches/try"))["spared"] == 1
    assert branch.get("/memories").status_code == 404
    assert "consumed" in bench.get("/tasks/export").text
    assert bench.read("used.md", task=task) == "consumed"
    assert (bench.branch().texts(), bench.findings()) == ({}, [])


def test_pruning_spares_what_a_branch_started_from(bench):
    versions = [bench.put("a.md", text) for text in ("one", "two", "three", "four")]
    branch = bench.branch(data_version=versions[1])
    ok(bench.post("/prune", keep=1, reason="tidy"))
    assert [bench.read("a.md", version) for version in versions] == ["pruned", "two", "pruned", "four"]
    assert (branch.read("a.md"), branch.found("two"), bench.findings()) == ("two", ["a.md"], [])
