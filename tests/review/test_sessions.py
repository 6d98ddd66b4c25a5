"""An agent's session on a connected machine is one task, with its prompts, tool calls, reads and writes."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Barrier

import pytest
from django.contrib.auth.models import User
from django.db import connection

from memory.access.models import AuditDetail, Grant
from memory.access.tokens import create_personal_token
from memory.jobs.registry import all_jobs
from memory.ledger.models import Provenance
from memory.tasks.models import Task
from tests.support.api import StoreApi, ok, put, refusal
from tests.support.bench import in_process_http
from tests.support.machines import open_proposals
from tests.support.sessions import Laptop, event, read, session_of, steps_of


def test_a_session_is_one_task_with_its_events_reads_and_writes(bench):
    version = bench.put("a.md", "one\n")
    laptop = Laptop(bench)
    bench.put("b.md", "later\n")
    events = [
        event("start", "startup", data_version=version, reads=[read("a.md", "one\n")]),
        event("prompt", "\n Look it up \nand remember it"),
        event("tool", "https://example.org", tool="WebFetch", call="c1", urls=["https://example.org"], result="two"),
    ]
    edit = laptop.edit("a.md", "one\ntwo\n", call="c2")
    assert laptop.send(*events, edit)["events_refusal"] == ""
    laptop.send(*events, edit, event("end", "exit"))

    task, steps = session_of(bench), steps_of(bench)
    assert (task["name"], task["agent"], task["machine"]) == ("Look it up", "claude-code", "laptop")
    assert (task["data_version"], task["outcome"], task["reads_recorded"]) == (version, None, True)
    assert task["finished_at"]
    assert [step["kind"] for step in steps] == ["start", "prompt", "tool", "write", "end"]
    fetched = {"tool": "WebFetch", "call": "c1", "urls": ["https://example.org"], "result": "two"}
    assert steps[2]["options"] == fetched | {"failed": False, "withheld": False}
    assert (steps[3]["options"], steps[3]["data_version"]) == ({"call": "c2"}, bench.head())
    [consumed] = ok(bench.get(f"/tasks/{task['id']}"))["consumed"]
    assert (consumed["path"], consumed["data_version"], consumed["changed"]) == ("a.md", version, True)


def test_a_store_tells_a_token_where_it_may_write(bench):
    def caller(api):
        return ok(api.get(""))["caller"]

    assert caller(bench) == {"username": None, "write_prefixes": [""]}
    assert caller(bench.as_role("viewer"))["write_prefixes"] == []
    ada = bench.as_role("agent", read_prefixes=["shared/"], write_prefixes=["users/ada/"])
    assert caller(ada)["write_prefixes"] == ["users/ada/"]


def logged_in(bench, **folders):
    """Give Ada's role these folders, and return a client with a new personal token of hers."""
    user, _ = User.objects.get_or_create(username="ada")
    Grant.objects.update_or_create(user=user, store_id=bench.store.id, defaults={"role": "agent", **folders})
    return StoreApi(bench.http, bench.name, create_personal_token(user, "laptop"))


def test_a_session_can_end_resume_and_get_an_outcome(bench):
    def state():
        [only] = [each for each in ("running", "ended", "success") if bench.all("/tasks", outcome=each)]
        return only

    laptop = Laptop(bench)
    laptop.send(event("start"))
    assert (state(), session_of(bench)["name"]) == ("running", "claude-code on laptop")
    laptop.send(event("prompt", "x" * 500), end := event("end"), laptop.edit("a.md", "a"))
    assert state() == "ended"
    laptop.send(event("start", "resume"), event("prompt", "second"), end)
    assert (state(), session_of(bench)["name"]) == ("running", "x" * 119 + "…")
    laptop.send(event("end"))
    bench.finish(session_of(bench)["id"])
    laptop.send(event("prompt", "third"))
    assert (state(), steps_of(bench)[-1]["query"]) == ("success", "third")
    assert session_of(bench)["finished_at"]
    actions = [entry["action"] for entry in reversed(bench.all("/audit")) if entry["action"].startswith("task.")]
    assert actions == ["task.start", "task.end", "task.resume", "task.end", "task.finish"]
    assert not AuditDetail.objects.filter(facts__iregex="xxx|second|third").exists()


def test_racing_requests_make_one_task_and_one_step_for_each_event(bench):
    events, barrier = [event("start"), event("prompt", "hello")], Barrier(4)

    def send(_):
        api = StoreApi(in_process_http(), bench.name, bench.token)
        barrier.wait()
        try:
            return ok(api.post("/folder-sync", machine="m", events=events))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(4)))
    assert [step["kind"] for step in steps_of(bench)] == ["start", "prompt"]


def test_a_session_outlives_a_login_and_follows_its_widest_folders(bench):
    narrow = bench.as_role("viewer", prefix="ada")
    laptop = Laptop(ada := logged_in(bench, write_prefixes=["ada/"]))
    assert ok(ada.get(""))["caller"] == {"username": "ada", "write_prefixes": ["ada/"]}
    laptop.send(event("prompt", "first"), laptop.edit("ada/a.md", "a"))
    task = session_of(narrow)["id"]
    assert narrow.history("ada/a.md")[0]["task"] == task

    Laptop(logged_in(bench, write_prefixes=["ada/"], read_prefixes=["board/"])).send(event("prompt", "the board"))
    Laptop(logged_in(bench, write_prefixes=["ada/"], read_prefixes=[])).send(event("prompt", "narrow again"))

    assert len(steps_of(bench)) == 4
    assert narrow.all("/tasks") == []
    assert narrow.get(f"/tasks/{task}/steps").status_code == 404
    assert narrow.history("ada/a.md")[0]["task"] is None
    assert ok(narrow.get("/blame", path="ada/a.md"))["runs"][0]["revision"]["task"] is None


def test_nobody_else_adds_to_a_session(bench):
    bench.put("a.md", "a")
    Laptop(bench.as_role("agent")).send(event("prompt", "mine"))
    task, other = session_of(bench)["id"], bench.as_role("agent")
    Laptop(other).send(event("prompt", "not mine"))

    assert refusal(other.post("/batches", changes=[put("a.md", "b")], task=task))[0] == 409
    assert refusal(other.post(f"/tasks/{task}/reads", reads=[read("a.md", "a")]))[0] == 409
    assert other.read("a.md", task=task) == "a"
    assert [step["query"] for step in bench.all(f"/tasks/{task}/steps")] == ["mine"]
    assert [each["name"] for each in bench.all("/tasks")] == ["not mine", "mine"]
    bench.finish(task)
    assert "session" in bench.post(f"/tasks/{task}/trace").json()["detail"]


def test_a_reader_syncs_but_records_no_session(bench):
    bench.put("a.md", "a")
    laptop = Laptop(bench.as_role("viewer"))
    answer = laptop.send(event("prompt", "hello"), laptop.edit("b.md", "b"), wanted=["a.md"])
    assert answer["events_refusal"] == "The viewer role may not run tasks."
    assert [file["path"] for file in answer["files"]] == ["a.md"]
    assert bench.all("/tasks") == []


def test_bad_events_and_reads_block_nothing_and_long_fields_are_cut(bench):
    bench.commit(put("d/a.md", "a"), put("secret.md", "s"))
    laptop = Laptop(bench.as_role("agent", prefix="d"))
    reads = [read("secret.md", "s"), read("../x.md", ""), {"path": "d/a.md", "sha256": "?"}, 7, read("d/a.md", "a")]
    long = {"tool": "t" * 999, "urls": ["u" * 9999] * 99, "result": "\0" * 9999, "at": "9999-12-31T23:59:59-23:00"}
    events = [
        event("start", data_version=10**30, at="0001-01-01T00:00:00+23:00"),
        event("tool", "x" * 99_999, reads=reads, **long),
        event("tool", "private", urls=["private"], result="private", withheld=True),
        *(event("lunch"), event("prompt", at="noon"), event("prompt", session=""), {}, None, 7),
    ]
    head = bench.head()
    answer = laptop.send(laptop.edit("d/b.md", "b", call="\0" * 999), events=events)

    assert answer["events_refusal"].endswith(": 6.")
    assert (bench.read("d/b.md"), session_of(bench)["data_version"]) == ("b", head)
    _, tool, withheld, _ = steps_of(bench)
    options = tool["options"]
    sizes = map(len, (tool["query"], options["tool"], options["urls"], options["urls"][0], options["result"]))
    assert list(sizes) == [8000, 200, 20, 2000, 2000]
    assert datetime.fromisoformat(tool["at"]) <= datetime.now(UTC)
    assert [item["path"] for item in tool["items"]] == ["d/a.md"]
    assert "private" not in str(withheld)
    many = [event("tool", session="s2") for _ in range(1001)]
    assert laptop.send(*many)["events_refusal"].endswith(": 1.")


def test_batches_never_mix_sessions_and_history_leads_to_each(bench):
    laptop = Laptop(bench)
    edits = [laptop.edit(f"{name}.md", name, session=name[:2]) for name in ("s1", "s2", "s1b")]
    loaded = event("start", session="s2", reads=[read("s1.md", "s1")])
    laptop.send(loaded, *edits, laptop.edit("none.md", "none", session=None))
    api_task = bench.start()
    bench.commit(put("api.md", "api"), task=api_task)

    first, second = (session_of(bench, name)["id"] for name in ("s1", "s2"))
    latest = {name: bench.history(f"{name}.md")[0] for name in ("s1", "s1b", "s2", "none", "api")}
    assert [item["task"] for item in latest.values()] == [first, first, second, None, api_task]
    assert latest["none"]["message"] == "Sync from laptop, not tied to a session"
    assert ok(bench.get("/blame", path="s2.md"))["runs"][0]["revision"]["task"] == second
    assert [item["task"] for item in bench.all(f"/batches/{latest['s1']['data_version']}")] == [first, first]
    assert ok(bench.get("/provenance", path="s2.md"))["revisions"][0]["source"]["conversation"] == "s2"
    [write] = steps_of(bench)
    assert [(item["path"], item["op"], item["text"]) for item in write["items"]] == [
        ("s1.md", "put", "s1"),
        ("s1b.md", "put", "s1b"),
    ]
    assert steps_of(bench, "s2")[0]["items"][0]["data_version"] == latest["s1"]["data_version"]
    assert '"text":"s1b"' in bench.get("/tasks/export").text


def test_a_held_write_leads_to_its_session_once_it_is_merged(bench):
    bench.put("a.md", "old\n")
    laptop = Laptop(bench.as_role("agent"))
    bench.put("a.md", "theirs\n")
    [result] = laptop.send(laptop.edit("a.md", "mine\n"))["results"]
    [write], proposal = steps_of(bench), bench.proposal(result["proposal"])
    task = session_of(bench)["id"]
    assert (write["proposal"], write["data_version"], write["items"][0]["text"]) == (proposal["id"], None, "mine\n")

    ok(bench.resolve(proposal, {"path": "a.md", "take": "text", "text": "mine\ntyped\n"}))

    assert bench.history("a.md")[0]["task"] == task
    runs = ok(bench.get("/blame", path="a.md"))["runs"]
    assert [(run["lines"], run["revision"]["task"]) for run in runs] == [(["mine\n"], task), (["typed\n"], None)]


def test_a_rollback_undoes_exactly_the_sessions_changes(bench):
    before = {"MEMORY.md": "one\n", "moved.md": "moved\n", "gone.md": "gone\n"}
    bench.commit(*(put(path, text) for path, text in before.items()))
    laptop = Laptop(bench)
    bench.put("MEMORY.md", "one\nearlier\n")
    laptop.send(
        laptop.edit("MEMORY.md", "one\nwrong\n", call="1"),
        laptop.edit("moved.md", "moved\n", to="there.md", call="2"),
        laptop.edit("gone.md", None, call="2"),
        laptop.edit("new.md", "new\n", call="3"),
        laptop.edit("other.md", "other\n", session="s2"),
    )
    laptop.send(laptop.edit("MEMORY.md", bench.read("MEMORY.md") + "later\n", session="s2"))
    assert "wrong" in bench.read("MEMORY.md")

    ok(bench.post("/rollbacks", roots=[{"task": session_of(bench)["id"]}], reason="wrong"))

    assert bench.texts() == before | {"MEMORY.md": "one\nearlier\nlater\n", "other.md": "other\n"}


def test_a_deleted_session_that_goes_on_is_a_new_task(bench):
    laptop = Laptop(bench)
    laptop.send(event("prompt", "first"), laptop.edit("a.md", "a"))
    ok(bench.delete(f"/tasks/{session_of(bench)['id']}"))
    laptop.send(event("prompt", "second"))
    assert [step["query"] for step in steps_of(bench)] == ["second"]
    assert bench.history("a.md")[0]["task"] is None


def test_a_session_stays_on_its_branch_and_is_not_routed(bench):
    branch = bench.as_role("agent").branch()
    laptop = Laptop(branch)
    laptop.send(laptop.edit("a.md", "a", session="branch"))
    ok(bench.approve(offer := branch.propose()))
    ok(bench.post(f"/proposals/{offer['id']}/rollout", share=1))
    Laptop(bench).send(event("start"))

    assert (session_of(bench)["branch"], session_of(bench)["rollout"]) == ("main", None)
    assert branch.history("a.md")[0]["task"] == session_of(branch, "branch")["id"]


def test_two_sessions_edits_of_one_new_file_in_one_request_keep_their_lines(bench):
    laptop = Laptop(bench)
    first = laptop.edit("a.md", "one\n")
    laptop.send(first, laptop.edit("a.md", "one\ntwo\n", session="s2", base=first["text"]))
    runs = ok(bench.get("/blame", path="a.md"))["runs"]
    tasks = [session_of(bench, name)["id"] for name in ("s1", "s2")]
    assert [(run["lines"], run["revision"]["task"]) for run in runs] == [(["one\n"], tasks[0]), (["two\n"], tasks[1])]


def test_lines_that_were_merged_from_a_branch_lead_to_their_sessions(bench):
    bench.put("a.md", "old\n")
    laptop = Laptop(branch := bench.as_role("agent").branch())
    laptop.send(laptop.edit("a.md", "old\none\n"))
    laptop.send(laptop.edit("a.md", "old\none\nby hand\n", session=None))
    laptop.send(laptop.edit("a.md", "old\none\nby hand\ntwo\nthree\n", session="s2"))
    ok(bench.resolve(bench.proposal(branch.propose()["id"])))

    first, second = (session_of(bench, name)["id"] for name in ("s1", "s2"))
    runs = ok(bench.get("/blame", path="a.md"))["runs"]
    assert [(run["first_line"], run["lines"], run["revision"]["task"]) for run in runs] == [
        (1, ["old\n"], None),
        (2, ["one\n"], first),
        (3, ["by hand\n"], None),
        (4, ["two\n", "three\n"], second),
    ]
    ok(bench.post("/rollbacks", roots=[{"task": second}], reason="wrong"))
    assert bench.read("a.md") == "old\none\nby hand\n"


@pytest.mark.parametrize("writer", ["session", "task"])
def test_a_protected_write_names_its_task_in_the_history_once_it_is_merged(bench, writer):
    ok(bench.post("/settings", protected_paths=["a.md"]))
    agent = bench.as_role("agent")
    if writer == "session":
        (laptop := Laptop(agent)).send(laptop.edit("a.md", "a"))
    else:
        agent.post("/batches", changes=[put("a.md", "a")], task=agent.start())
    [task], [proposal] = bench.all("/tasks"), open_proposals(bench)
    ok(bench.resolve(proposal))
    assert [item["task"] for item in bench.history("a.md")] == [task["id"]]


def test_a_delete_names_its_machine_and_its_time(bench):
    bench.put("a.md", "a")
    laptop = Laptop(bench)
    laptop.send(laptop.edit("a.md", None, session=None, edited_at="2026-01-02T03:04:05Z"))
    [stated] = Provenance.objects.filter(revision__op="delete")
    assert stated.source == {"machine": "laptop", "edited_at": "2026-01-02T03:04:05.000+00:00"}


def test_a_session_that_is_silent_for_a_day_ends_and_can_go_on(bench):
    laptop, by_api = Laptop(bench), bench.start()
    last = event("tool", days_ago=2)
    laptop.send(event("start", days_ago=3), last, event("start", session="s2", days_ago=3), event("tool", session="s2"))
    Task.objects.filter(id=by_api).update(started_at=datetime(2020, 1, 1, tzinfo=UTC))

    for _ in range(2):
        all_jobs()["sessions"].function()

    [ended] = bench.all("/tasks", outcome="ended")
    assert (ended["external_id"], ended["finished_at"][:19]) == ("s1", last["at"][:19])
    assert [entry["action"] for entry in bench.all("/audit")].count("task.end") == 1
    laptop.send(event("prompt"))
    assert bench.all("/tasks", outcome="ended") == []
