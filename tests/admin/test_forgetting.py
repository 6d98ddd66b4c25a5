from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection

from memory.db import sql
from memory.forgetting.plan import plan_forgetting
from memory.search.embedding.embedder import embedder
from memory.search.models import Embedding
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import embed_all
from tests.support.forgetting import left_of, post_forget
from tests.support.processes import eventually

FILLER = "".join(f"Line {number} is harmless.\n" for number in range(40))


def spread(bench, secret):
    """Puts it everywhere that a text can get to. Returns the versions of a.md."""
    versions = [bench.put("a.md", text) for text in (FILLER, f"{FILLER}key {secret}\n", f"{FILLER}gone\n")]
    versions.append(bench.commit(put("a.md", f"{FILLER}again {secret}\n"), message=f"Noted {secret}"))
    branch = bench.branch()
    branch.put("a.md", f"{FILLER}again {secret}\nbranch {secret}\n")
    proposal = branch.propose(f"About {secret}")
    ok(bench.post(f"/proposals/{proposal['id']}/comments", text=f"Is {secret} right?", path="a.md", line=1))
    ok(bench.post(f"/proposals/{proposal['id']}/comments", text=f"I doubt {secret}."))
    branch.found(secret)
    bench.branch("idle")
    bench.held(put("a.md", f"{FILLER}clash {secret}\n"), src_version=versions[2])
    task = bench.start(writes="private")
    bench.found(secret, task=task)
    bench.commit(put("a.md", f"private {secret}"), task=task)
    said = {"source": {"message": f"I said {secret}"}, "tags": [secret]}
    changes = [put("a.md", f"top\n{FILLER}again {secret}\n", **said)]
    versions.append(ok(bench.post("/batches", {"Idempotency-Key": "k"}, changes=changes))["data_version"])
    bench.commit(put("summary.md", "They gave a key.", derived_from=["a.md"]))
    embedder.load()
    embed_all(bench)
    return versions


@pytest.mark.parametrize("secret", ["zq7hunter2", "海港街九号"])
@pytest.mark.slow
def test_a_phrase_leaves_every_column_and_every_file(either_bench, endpoint, secret):
    bench = either_bench
    bench.put("other.md", "one")
    untouched = bench.put("other.md", "two")
    bench.commit(put(f"{secret}/old.md", "moved"), put("deleted.md", f"was {secret}"), put(f"{secret}.md", "named"))
    bench.commit(rename(f"{secret}/old.md", "moved.md"), delete("deleted.md"))
    versions = spread(bench, secret)
    bench.finish(bench.start(f"Use {secret}"), labels=[secret])
    ok(bench.post("/tags", name=f"tag-{secret}"))
    bench.get("/memory", path=f"../{secret}")
    before = {trace.partition(".")[0].partition("_")[0] for trace in left_of(bench, secret)}
    assert before >= {"ledger", "merging", "tasks", "access", "file a", f"file {secret}"}
    vectors = set(Embedding.objects.values_list("pk", flat=True))

    plan = ok(post_forget(bench, phrase=secret.upper(), dry_run=True))
    assert ([memory["path"] for memory in plan["derived"]], plan["receipt"]) == (["summary.md"], None)
    receipt = ok(post_forget(bench, phrase=secret, reason=f"{secret} leaked", plan=plan["plan"]))["receipt"]

    assert left_of(bench, secret) == set()
    assert vectors - set(Embedding.objects.values_list("pk", flat=True))
    assert (receipt["actor"], receipt["files_left"], bench.all("/forget/receipts")) == ("tester", 0, [receipt])
    assert [bench.read("a.md", v) for v in versions] == [
        FILLER,
        "forgotten",
        f"{FILLER}gone\n",
        "forgotten",
        "forgotten",
    ]
    assert refusal(bench.get("/memory", path="a.md", data_version=versions[1])) == (410, "forgotten")
    assert bench.read("a.md") == bench.live_texts_on_disk()["a.md"] == f"top\n{FILLER}again FORGOTTEN\n"
    assert bench.on("idle").read("a.md") == f"{FILLER}again FORGOTTEN\n"
    assert (bench.read("other.md", untouched - 1), bench.read("FORGOTTEN.md")) == ("one", "named")
    searches = [(bench, secret), (bench, "again"), (bench.on("try"), "branch")]
    assert [api.found(query, mode="words") for api, query in searches] == [[], ["a.md"], ["a.md"]]
    assert (bench.findings(), bench.scan()) == ([], bench.head())
    assert [bench.proposal(proposal["id"])["changes"][0]["path"] for proposal in bench.all("/proposals")] == [
        "a.md"
    ] * 2


@pytest.mark.slow
def test_a_whole_memory_leaves_and_what_summarised_it_is_listed(either_bench, endpoint):
    bench, secret = either_bench, "zq7hunter2"
    versions = spread(bench, secret)
    bench.commit(rename("a.md", "b.md"))
    plan = ok(post_forget(bench, paths=["b.md"], dry_run=True))
    assert [(memory["path"], memory["kind"]) for memory in plan["derived"]] == [("summary.md", "declared")]
    assert left_of(bench, secret)
    ok(post_forget(bench, paths=["b.md"]))
    assert left_of(bench, secret) == left_of(bench, "harmless") == set()
    assert {bench.read("a.md", version) for version in versions} == {"forgotten"}
    assert bench.texts() == bench.on("try").texts() | {"summary.md": "They gave a key."}
    bench.put("b.md", "a fresh start")
    assert (bench.read("b.md"), bench.findings()) == ("a fresh start", [])


def test_files_that_are_not_memories_are_listed_and_left(bench):
    bench.save("notes.txt", "has zq7hunter2")
    bench.save("unscanned.md", "has zq7hunter2")
    done = ok(post_forget(bench, phrase="zq7hunter2"))
    assert ([place["path"] for place in done["elsewhere"]], done["receipt"]["files_left"]) == (["notes.txt"], 1)
    assert left_of(bench, "zq7hunter2") == {"file notes.txt"}


def test_a_hold_blocks_forgetting_and_pruning_and_follows_a_move(bench):
    first = bench.put("legal/a.md", "evidence one")
    bench.put("legal/a.md", "evidence two")
    hold = ok(bench.post("/holds", prefix="legal/", reason="a dispute"))
    bench.commit(rename("legal/a.md", "a.md"))
    assert ok(post_forget(bench, paths=["a.md"], dry_run=True))["held"] == ["a.md"]
    for request in ({"paths": ["a.md"]}, {"phrase": "evidence"}):
        assert refusal(post_forget(bench, **request)) == (409, "conflict")
    ok(bench.post("/prune", keep=1, reason="tidy"))
    assert bench.read("legal/a.md", first) == "evidence one"
    ok(bench.delete(f"/holds/{hold['id']}"))
    ok(post_forget(bench, paths=["a.md"]))
    assert bench.read("legal/a.md", first) == "forgotten"


def test_a_hold_is_not_acknowledged_while_a_forgetting_is_under_way(bench, monkeypatch):
    def place_hold():
        with closing(connection):
            ok(bench.post("/holds", prefix="", reason="a dispute"))
            return bench.read("a.md", version)

    def plan_then_place_hold(*arguments, **options):
        plan = plan_forgetting(*arguments, **options)
        placing.append(pool.submit(place_hold))
        eventually(lambda: placing[0].done() or sql.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        return plan

    version, placing = bench.put("a.md", "evidence"), []
    monkeypatch.setattr("memory.forgetting.operation.plan_forgetting", plan_then_place_hold)
    with ThreadPoolExecutor(1) as pool:
        ok(post_forget(bench, paths=["a.md"]))
    assert placing[0].result() == "forgotten"


def test_a_stale_preview_or_an_empty_request_forgets_nothing(bench):
    bench.put("a.md", "zq7hunter2")
    plan = ok(post_forget(bench, phrase="zq7hunter2", dry_run=True))["plan"]
    bench.put("b.md", "zq7hunter2")
    requests = [{"phrase": "zq7hunter2", "plan": plan}, {}, {"phrase": " "}, {"paths": ["absent.md"]}]
    assert [post_forget(bench, **request).status_code for request in requests] == [409, 422, 422, 404]
    assert (bench.read("a.md"), bench.all("/forget/receipts")) == ("zq7hunter2", [])


def test_a_branch_from_before_it_heals_by_a_sync(bench):
    early = bench.commit(*(put(path, "key zq7hunter2\n") for path in ("kept.md", "edited.md", "moved.md", "gone.md")))
    bench.commit(put("edited.md", "no key\n"), rename("moved.md", "there.md"), put("new.md", "n"))
    ok(post_forget(bench, phrase="zq7hunter2", paths=["gone.md"]))
    branch = bench.branch(data_version=early)
    assert branch.read("kept.md") == "forgotten"
    ok(bench.post("/syncs", branch="try"))
    assert (branch.texts(), bench.findings()) == (bench.texts(), [])


def test_changes_whose_base_was_forgotten_go_to_a_person(bench):
    bench.commit(put("a.md", "1\nzq7hunter2\n3\n"), put("b.md", "zq7hunter2\n"))
    branch = bench.branch()
    branch.commit(put("a.md", "one\n3\n"), put("b.md", "emptied"))
    branch.commit(delete("b.md"))
    bench.commit(put("a.md", "1\nthree\n"), put("b.md", "rewritten\n"))
    ok(post_forget(bench, phrase="zq7hunter2"))
    assert [(c["path"], "was erased" in c["conflict"]) for c in branch.propose()["changes"]] == [
        ("a.md", True),
        ("b.md", True),
    ]
