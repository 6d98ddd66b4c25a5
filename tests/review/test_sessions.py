"""An agent's session on a connected machine is one task, with its prompts, tool calls, reads and writes."""

from tests.support.api import ok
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
