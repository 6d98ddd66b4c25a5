import json

from memory.search.embedding.embedder import embedder
from memory.text.encoding import sha256
from memory.text.versions import to_iso
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import embed_all


def consumed(api, task):
    return [(item["path"], item["data_version"], item["changed"]) for item in ok(api.get(f"/tasks/{task}"))["consumed"]]


def test_a_task_reads_its_pinned_view_and_that_is_recorded(make_bench):
    bench = make_bench({"legacy.md": "old zebra"})
    agent, first = bench.as_role("agent"), bench.commit(put("a.md", "zebra zebra"), put("b.md", "horse"))
    started = ok(agent.post("/tasks", name="任务", group="g", external_id="x-1", headers={"Idempotency-Key": "k"}))
    assert (
        ok(agent.post("/tasks", name="任务", group="g", external_id="x-1", headers={"Idempotency-Key": "k"})) == started
    )
    task, later = started["id"], bench.commit(put("a.md", "camel"), put("new.md", "zebra"))
    assert (started["data_version"], agent.found("zebra", task=task)) == (first, ["a.md", "legacy.md"])
    assert (agent.read("a.md", task=task), agent.read("new.md", task=task)) == ("zebra zebra", "not_found")
    assert list(agent.listing(task=task, limit=1)) == ["a.md", "b.md", "legacy.md"]
    assert ok(agent.get("/diff", path="a.md", old=first, new=later, task=task))["identical"]
    assert len(agent.history("a.md", task=task)) == 1
    assert consumed(bench, task) == [("a.md", first, True), ("legacy.md", None, False)]
    search, read, miss, *_ = bench.all(f"/tasks/{task}/steps")
    assert [(i["rank"], i["path"], i["text"]) for i in search["items"]] == [
        (1, "a.md", "zebra zebra"),
        (2, "legacy.md", "old zebra"),
    ]
    assert (search["query"], read["kind"], miss["error"]) == ("zebra", "read", "not_found")
    rerun = ok(bench.get(f"/tasks/{task}/steps/{search['id']}/rerun"))
    assert [[hit["path"] for hit in rerun[side]["items"]] for side in ("then", "now")] == [
        ["a.md", "legacy.md"],
        ["new.md", "legacy.md"],
    ]
    for route, query in [
        ("/memory", {"path": "a.md", "data_version": later}),
        ("/export", {}),
        ("/phrase", {"q": "a"}),
    ]:
        assert refusal(agent.get(route, task=task, **query)) == (422, "invalid_input")
    assert refusal(bench.as_role("viewer").get("/memory", path="b.md", task=task)) == (403, "forbidden")

    done = agent.finish(task, "failure", score=0.25, labels=["hard"])
    assert agent.finish(task, "failure", score=0.25, labels=["hard"]) == done
    assert refusal(agent.post(f"/tasks/{task}/finish", outcome="success")) == (409, "conflict")
    assert (agent.read("b.md", task=task), len(consumed(bench, task))) == ("horse", 2)
    assert [
        len(bench.all("/tasks", **query))
        for query in ({"label": "hard"}, {"outcome": "running"}, {"external_id": "x-1"})
    ] == [1, 0, 1]
    assert [entry["action"] for entry in bench.all("/audit", action="task")] == ["task.finish", "task.start"]


def test_a_live_task_sees_what_it_submitted_and_never_what_was_merged_in(bench):
    bench.commit(put("a.md", "one\n"), put("gone.md", "zebra"), put("old.md", "moves"))
    task = bench.start()
    bench.put("a.md", "one\nother zebra\n")
    first = bench.commit(put("a.md", "one\nmy camel\n"), delete("gone.md"), rename("old.md", "new.md"), task=task)
    assert bench.read("a.md") == "one\nother zebra\nmy camel\n"
    assert {path: bench.read(path, task=task) for path in bench.listing(task=task, limit=1)} == {
        "a.md": "one\nmy camel\n",
        "new.md": "moves",
    }
    assert (bench.read("gone.md", task=task), bench.read("old.md", task=task)) == ("deleted", "not_found")
    assert (bench.found("zebra", task=task), bench.found("camel", task=task)) == ([], ["a.md"])
    assert bench.found("camel", task=task, prefix="b") == bench.found("camel", task=task, field="k=v") == []
    bench.finish(task)
    bench.commit(put("a.md", "one\nmy llama\n"), put("new.md", "edited"), task=task)
    assert bench.texts() == {"a.md": "one\nother zebra\nmy llama\n", "new.md": "edited"}
    assert consumed(bench, task) == []
    assert [step["data_version"] for step in bench.all(f"/tasks/{task}/steps") if step["kind"] == "write"] == [
        first,
        bench.head(),
    ]
    assert refusal(bench.post("/batches", changes=[put("a.md", "x")], task=bench.start(writes="none"))) == (
        403,
        "forbidden",
    )


def test_own_texts_rank_as_they_would_in_the_index(bench, endpoint):
    embedder.load()
    texts = {"a.md": "red fox in the snow", "b.md": "red red panda", "c.md": "blue whale", "d.md": "喜欢靠窗的座位 fox"}
    bench.commit(*(put(path, text) for path, text in texts.items()))
    embed_all(bench)
    task = bench.start(writes="private")
    bench.commit(put("b.md", texts["b.md"]), put("d.md", texts["d.md"]), task=task)
    for query in ("red fox", "靠窗", "panda"):
        for mode in ("words", "vector", "hybrid"):
            plain, own = (
                ok(bench.get("/search", q=query, mode=mode, exact=True, task=t))["items"] for t in (None, task)
            )
            assert [(hit["path"], round(hit["score"], 4)) for hit in own] == [
                (hit["path"], round(hit["score"], 4)) for hit in plain
            ]


def test_private_rollouts_disturb_nothing_until_they_are_merged(either_bench):
    bench = either_bench
    head = bench.commit(put("a.md", "one\n"), put("b.md", "b\n"), put("c.md", "c\n"))
    files, tasks = bench.live_texts_on_disk(), [bench.start(writes="private") for _ in range(3)]
    for task in tasks:
        assert bench.commit(put("a.md", f"one\nlesson{task}\n"), put(f"{task}.md", "scratch"), task=task) == head
    first, second, third = tasks
    bench.commit(rename("b.md", "b2.md"), delete("c.md"), delete(f"{first}.md"), task=first)
    bench.commit(put("b2.md", "b\nmore\n"), task=first)
    assert (bench.head(), bench.live_texts_on_disk(), bench.found(f"lesson{first}")) == (head, files, [])
    assert [bench.found(f"lesson{first}", task=task) for task in tasks] == [["a.md"], [], []]
    assert refusal(bench.post("/batches", changes=[put("a.txt", "x")], task=first)) == (422, "invalid_input")

    ok(bench.post(f"/tasks/{second}/merge"))
    merged = ok(bench.post(f"/tasks/{first}/merge", message="Keep it"))["data_version"]
    assert bench.live_texts_on_disk() == {
        "a.md": f"one\nlesson{second}\nlesson{first}\n",
        "b2.md": "b\nmore\n",
        f"{second}.md": "scratch",
    }
    assert bench.history("b2.md")[0]["former_path"] == "b.md"
    assert ok(bench.post(f"/tasks/{first}/merge"))["data_version"] == merged
    bench.commit(put("a.md", "one\nrevised\n"), task=first)
    ok(bench.post(f"/tasks/{first}/merge"))
    assert bench.read("a.md") == f"one\nlesson{second}\nrevised\n"
    bench.put(f"{third}.md", "taken")
    assert bench.post(f"/tasks/{third}/merge").status_code == 202
    assert bench.findings() == []


def test_a_past_task_is_registered_by_its_time_and_reports_its_reads(bench):
    first = bench.commit(put("a.md", "one"), put("b.md", "b"))
    second = bench.put("a.md", "two")
    bench.put("a.md", "one")
    task = ok(bench.post("/tasks", name="yesterday", at=to_iso(first)))
    assert (task["data_version"], task["reads_recorded"]) == (first, False)
    reads = [
        {"path": path, "sha256": sha256(text)} for path, text in [("a.md", b"one"), ("a.md", b"two"), ("b.md", b"?")]
    ]
    for _ in range(2):
        answer = ok(bench.post(f"/tasks/{task['id']}/reads", reads=reads))["reads"]
        assert [(read["data_version"], read["matched"]) for read in answer] == [
            (first, True),
            (second, True),
            (None, False),
        ]
    assert (len(bench.all(f"/tasks/{task['id']}/steps")), ok(bench.get(f"/tasks/{task['id']}"))["reads_recorded"]) == (
        1,
        True,
    )
    assert refusal(bench.post("/tasks", name="t", at="2999-01-01")) == (422, "invalid_input")


def test_a_prefix_confines_tasks_and_whoever_acts_for_them(bench):
    bench.commit(put("mine/a.md", "zebra"), put("secret.md", "zebra"))
    agent, wide = bench.as_role("agent", prefix="mine"), bench.start()
    task = agent.start()
    assert bench.found("zebra", task=task) == ["mine/a.md"]
    assert refusal(bench.post("/batches", changes=[put("secret.md", "x")], task=task)) == (403, "forbidden")
    assert refusal(agent.get("/search", q="zebra", task=wide)) == (404, "not_found")
    bench.commit(rename("mine/a.md", "hidden.md"))
    assert [item["id"] for item in agent.all("/tasks")] == [task]
    assert "hidden" not in agent.get(f"/tasks/{task}").text + agent.get("/tasks/export").text


def test_pruning_spares_what_tasks_need_until_they_are_deleted(bench):
    bench.commit(put("read.md", "one"), put("unread.md", "one"))
    task = bench.start()
    bench.read("read.md", task=task)
    bench.commit(put("read.md", "two"), put("unread.md", "two"))

    def pruned():
        ok(bench.post("/prune", keep=1, reason="why"))
        return [bench.past_texts(path)[0] for path in ("read.md", "unread.md")]

    assert pruned() == ["one", "one"]
    bench.finish(task)
    assert pruned() == ["one", "pruned"]
    [line] = bench.get("/tasks/export").text.splitlines()
    assert json.loads(line)["steps"][0]["items"][0]["text"] == "one"
    ok(bench.delete(f"/tasks/{task}"))
    assert pruned() == ["pruned", "pruned"]


def test_a_rejected_text_is_not_the_base_of_the_tasks_next_write(bench):
    bench.put("a.md", "1\n2\n3\n")
    task = bench.start()
    bench.put("a.md", "uno\n2\n3\n")
    rejected = bench.held(put("a.md", "one\n2\n3\n"), task=task)
    ok(bench.post(f"/proposals/{rejected['id']}/reject", reason="no"))
    again = bench.held(put("a.md", "one\n2\n3\n"), task=task)
    assert (again["changes"][0]["base"], bench.read("a.md")) == ("1\n2\n3\n", "uno\n2\n3\n")


def test_two_private_writes_from_one_read_are_merged_or_refused(bench):
    base = bench.put("a.md", "1\n2\n3\n")
    task = bench.start(writes="private")
    for text in ("one\n2\n3\n", "1\n2\nthree\n"):
        bench.commit(put("a.md", text), task=task, src_version=base)
    assert bench.post("/batches", changes=[put("a.md", "uno\n2\n3\n")], task=task, src_version=base).status_code == 409
    assert bench.read("a.md", task=task) == "one\n2\nthree\n"
