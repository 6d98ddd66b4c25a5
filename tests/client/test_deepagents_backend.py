"""The deepagents backend: real agents with a scripted model, and the same answers as deepagents' own backend."""

import asyncio
import random
from dataclasses import asdict

import pytest

from pastview_client import Task
from tests.support.api import put
from tests.support.forgetting import forget
from tests.support.frameworks import consumed, protect


@pytest.fixture
def make_backend():
    from pastview_client.deepagents import PastviewBackend

    return PastviewBackend


def run_agent(backend, *turns, is_async=False, **options):
    from deepagents import create_deep_agent

    from tests.support.fake_model import run, scripted

    return run(create_deep_agent(scripted(*turns), backend=backend, **options), is_async)


def read(path):
    return "read_file", {"file_path": path}


def write(path, content):
    return "write_file", {"file_path": path, "content": content}


def edit(path, old, new):
    return "edit_file", {"file_path": path, "old_string": old, "new_string": new}


@pytest.mark.parametrize(("root", "is_async"), [("", False), ("/memories", True)], ids=["alone", "routed, async"])
def test_an_agent_loads_edits_and_searches_its_memory(bench, memories, make_backend, root, is_async):
    from deepagents import create_deep_agent
    from deepagents.backends import CompositeBackend, StateBackend

    from tests.support.fake_model import run, scripted

    bench.put("ada/AGENTS.md", "- 靠窗\n- tea\n")
    backend, index = make_backend(memories(), folder="ada"), f"{root}/AGENTS.md"
    model = scripted(
        [edit(index, "靠窗\n- tea", "靠过道\n- coffee"), write(f"{root}/trips/osaka.md", "coffee\n")],
        [("grep", {"pattern": "coffee"}), ("glob", {"pattern": "**/o*.md"}), ("ls", {"path": root or "/"})],
        [write(index, "Replaced\n"), ("delete", {"file_path": f"{root}/trips"})],
    )
    backend = CompositeBackend(StateBackend(), {f"{root}/": backend}) if root else backend
    results = run(create_deep_agent(model, backend=backend, memory=[index, f"{root}/missing.md"]), is_async)
    assert "- 靠窗\n- tea" in model.prompts[0][0].text
    assert results[2:5] == [
        f"{index}\n{root}/trips/osaka.md",
        str([f"{root}/trips/osaka.md"]),
        str([index, f"{root}/trips/"]),
    ]
    assert bench.past_texts("ada/AGENTS.md").count("- 靠过道\n- coffee\n") == 1
    assert bench.texts() == {"ada/AGENTS.md": "Replaced\n"}


@pytest.mark.parametrize("is_async", [False, True])
def test_working_files_stay_in_the_agents_state(bench, client, make_backend, is_async):
    def fetch() -> str:
        """Return a long text."""
        return "".join(f"row {number}\n" for number in range(20_000))

    results = run_agent(
        make_backend(client),
        [("fetch", {}), write("/conversation_history/a.md", "Earlier turns")],
        [read("/large_tool_results/c0"), ("grep", {"pattern": "row 19999", "path": "/large_tool_results"})],
        [read("/conversation_history/a.md")],
        tools=[fetch],
        is_async=is_async,
    )
    assert len(results[0]) < 5000
    assert "row 50\n" in results[2]
    assert results[3] == "/large_tool_results/c0"
    assert "Earlier turns" in results[4]
    assert bench.texts() == {}
    assert "inside a LangGraph graph" in make_backend(client).write("/conversation_history/a.md", "").error


def test_a_write_keeps_what_others_added(bench, memories, make_backend):
    bench.put("a.md", "one\ntwo\n")
    backend = make_backend(memories())
    assert backend.write("/a.md", "new\n").error == "Error: /a.md already exists. Read it before you replace it."
    assert "already exists" in backend.upload_files([("/a.md", b"new\n")])[0].error
    assert backend.write("/a.md", "one\ntwo\n").error is None
    backend.read("/a.md", limit=1)
    assert "only part" in backend.write("/a.md", "new\n").error
    backend.read("/a.md", offset=1)
    bench.put("a.md", "one\ntwo\nthree\n")
    assert backend.write("/a.md", "ONE\ntwo\n").error is None
    assert bench.read("a.md") == "ONE\ntwo\nthree\n"


def test_parallel_edits_of_one_file_all_apply(bench, memories, make_backend):
    bench.put("a.md", "a b c d\n")
    backend = make_backend(memories())

    async def edit_all():
        return await asyncio.gather(*(backend.aedit("/a.md", letter, letter.upper()) for letter in "abcd"))

    assert [result.error for result in asyncio.run(edit_all())] == [None] * 4
    assert bench.read("a.md") == "A B C D\n"


def test_a_read_that_deepagents_cuts_short_is_not_a_whole_read(bench, client, make_backend):
    bench.put("a.md", ("x" * 1999 + "\n") * 50)
    rest = "read_file", {"file_path": "/a.md", "offset": 39}
    results = run_agent(make_backend(client), [read("/a.md")], [write("/a.md", "a")], [rest], [write("/a.md", "a")])
    assert "only part" in results[1]
    assert bench.read("a.md") == "a"


def test_conversations_do_not_share_what_they_have_read(bench, memories, make_backend):
    from deepagents import create_deep_agent

    from tests.support.fake_model import run, scripted

    bench.put("a.md", "one\n")
    source = memories()
    turns = [[read("/a.md")], "Ok.", [write("/a.md", "blind\n")], [edit("/a.md", "one\n", "one\ntwo\n")], "Ok."]
    agent = create_deep_agent(scripted(*turns, [write("/a.md", "zero\none\n")]), backend=make_backend(source))
    run(agent, thread_id="first")
    assert "Read it before" in run(agent, thread_id="second")[0]
    [result] = run(agent, thread_id="first")
    # A client's stale write is merged. Within one task, it is refused.
    expected = (True, "one\ntwo\n") if isinstance(source, Task) else (False, "zero\none\ntwo\n")
    assert ("Read it again" in result, bench.read("a.md")) == expected


def test_a_subagents_read_is_its_own(bench, client, make_backend):
    bench.put("a.md", "one\n")
    delegate = "task", {"description": "Read it.", "subagent_type": "general-purpose"}
    subagent = [[read("/a.md")], [write("/a.md", "one\ntwo\n")], "Written."]
    results = run_agent(make_backend(client), [delegate], *subagent, [write("/a.md", "blind\n")])
    assert "Read it before" in results[-1]
    assert bench.read("a.md") == "one\ntwo\n"


def test_a_held_write_names_its_proposal(bench, client, make_backend):
    bench.put("rules/a.md", "one\n")
    protect(bench, "rules/")
    backend = make_backend(client)
    [result] = run_agent(backend, [edit("/rules/a.md", "one", "two")])
    errors = [backend.write("/rules/b.md", "b").error, backend.delete("/rules").error]
    errors += [backend.upload_files([("/rules/c.md", b"c")])[0].error]
    for error, proposal in zip([result, *errors], sorted(each["id"] for each in bench.all("/proposals")), strict=True):
        assert "Not saved yet" in error
        assert f"proposal {proposal} " in error
    assert bench.texts() == {"rules/a.md": "one\n"}


def test_refusals_are_returned(bench, client, make_backend):
    bench.put("ada/d/a.md", "a")
    backend = make_backend(client, folder="ada")
    assert backend.write("/a.txt", "a").error.startswith("Error: /a.txt can't be a memory")
    assert "traversal" in backend.read("/../a.md").error
    assert "traversal" in backend.glob("../*").error
    assert "root folder" in backend.delete("/").error
    assert backend.write("/a.md", "\ud800").error
    assert backend.grep("x" * 100_000).error
    assert backend.write("/d/a.md/b.md", "b").error
    uploads = backend.upload_files([("/b.md", b"\xff"), ("/b.txt", b"b"), ("/../b.md", b"b"), ("/b.md", "好".encode())])
    assert "binary" in uploads[0].error
    assert [upload.error for upload in uploads[1:]] == ["invalid_path", "invalid_path", None]
    downloads = asyncio.run(backend.adownload_files(["/d", "/c.md", "/a\0.md", "/b.md"]))
    assert [each.error or each.content for each in downloads] == [
        *("is_directory", "file_not_found", "invalid_path"),
        "好".encode(),
    ]
    with pytest.raises(TypeError, match="Give a client or a task"):
        make_backend(object())


def test_an_unreachable_server_is_an_error_and_not_a_missing_file(client, make_backend):
    import httpx2

    client._transport._http._transport = httpx2.MockTransport(lambda request: httpx2.Response(503, text="down"))
    backend = make_backend(client)
    results = [backend.ls("/"), backend.read("/a.md"), backend.write("/a.md", ""), backend.edit("/a.md", "a", "b")]
    results += [backend.delete("/a.md"), backend.glob("*"), backend.grep("a"), *backend.download_files(["/a.md"])]
    assert all("503" in result.error for result in results)


def test_an_edit_keeps_crlf(bench, client, make_backend):
    bench.put("a.md", "一\r\ntwo\r\n")
    backend = make_backend(client)
    assert backend.read("/a.md").file_data["content"] == "一\ntwo\n"
    assert (
        backend.edit("/a.md", "一\ntwo", "一\n二").occurrences == backend.edit("/a.md", "二", "二\n三").occurrences == 1
    )
    assert bench.read("a.md") == "一\r\n二\r\n三\r\n"


def test_a_prefix_token(bench, client_as, make_backend):
    bench.put("other/a.md", "secret")
    with client_as(bench.as_role("agent", prefix="用户/ada/")) as confined:
        inside, whole = make_backend(confined, folder="用户/ada"), make_backend(confined)
        assert inside.write("/a.md", "no secret").error is None
        assert [match["path"] for match in inside.grep("secret").matches] == ["/a.md"]
        assert [entry["path"] for entry in whole.ls("/").entries] == ["/用户/"]
        assert [match["path"] for match in whole.grep("secret", "/用户").matches] == ["/用户/ada/a.md"]
        assert whole.download_files(["/other/a.md"])[0].error == "permission_denied"
        assert "prefix" in whole.write("/b.md", "b").error


def test_a_task_is_pinned_and_records_reads_but_not_listings(bench, client, make_backend):
    for name in "abcd":
        bench.put(f"{name}.md", f"text {name}")
    backend = make_backend(task := client.task("run"))
    bench.put("a.md", "later")
    assert len(backend.ls("/").entries) == len(backend.glob("*.md").matches) == 4
    assert backend.delete("/d.md").error is None
    assert consumed(bench, task) == []
    assert backend.read("/a.md").file_data["content"] == "text a"
    backend.grep("text b")
    assert consumed(bench, task) == ["a.md", "b.md"]


def random_call(chance):
    path = chance.choice(["/a.md", "/d/a.md", "/d/e/笔记.md", "/d2/b.md"])
    place = chance.choice([path, "/", "/d", "/d/", "/d/e", "/none"])
    words = ["tea", "茶", "a.*", "\n", "\n", " ", ""]
    text, word = "".join(chance.choices(words, k=chance.randint(0, 9))), chance.choice(words)
    glob = chance.choice(["*.md", "a.md", "**/*.md", "/*.md", "e/*", "{a,b}.md", "../*"])
    return chance.choice(
        [
            *[("write", path, text)] * 2,
            ("upload_files", [(path, text.encode())]),
            *[("edit", path, word, chance.choice(words), chance.random() < 0.5)] * 2,
            ("read", path, chance.randint(-1, 2), chance.choice([0, 1, 100])),
            ("delete", chance.choice([path, "/d", "/d/e/"])),
            ("download_files", [path, "/none.md"]),
            ("ls", place),
            ("glob", glob, place),
            *[("grep", word or "t", place, chance.choice([None, glob]))] * 2,
        ]
    )


def comparable(result):
    """Return a result without its times, and with its matches in one order."""
    if isinstance(result, list):
        return sorted(map(comparable, result), key=str)
    if hasattr(result, "error"):
        return comparable(asdict(result))
    if isinstance(result, dict):
        return {name: comparable(value) for name, value in sorted(result.items()) if not name.endswith("_at")}
    return result


def test_random_operations_agree_with_the_state_backend(memories, make_backend):
    from deepagents.backends import StateBackend
    from deepagents.middleware.filesystem import FilesystemState
    from langgraph.graph import START, StateGraph
    from langsmith import tracing_context

    chance, backend, reference = random.Random(4), make_backend(memories(), folder="f"), StateBackend()

    def compare(state):
        for _ in range(60):
            method, *arguments = call = random_call(chance)
            options = {"max_count": chance.choice([None, 1])} if method == "grep" else {}
            ours, theirs = (getattr(each, method)(*arguments, **options) for each in (backend, reference))
            # Each keeps the first matches in its own order.
            if getattr(theirs, "truncated", False):
                ours.matches, theirs.matches = len(ours.matches), len(theirs.matches)
            assert comparable(ours) == comparable(theirs), call

    with tracing_context(enabled=False):
        StateGraph(FilesystemState).add_node(compare).add_edge(START, "compare").compile().invoke({"messages": []})


def test_a_forgotten_memory_is_missing_in_both_adapters(bench, memories, make_backend):
    from pastview_client.langgraph import PastviewStore

    bench.put("n/a.md", "secret tea")
    bench.put("n/b.md", "green tea")
    backend, store = make_backend(reader := memories()), PastviewStore(reader)
    assert backend.read("/n/a.md").error is None
    forget(bench, paths=["n/a.md"])
    assert backend.download_files(["/n/a.md"])[0].error == "file_not_found"
    assert [match["path"] for match in backend.grep("tea").matches] == ["/n/b.md"]
    assert store.get(("n",), "a") is None
    for options in ({}, {"query": "tea"}, {"filter": {"x": None}}):
        assert [item.key for item in store.search(("n",), **options)] == ["b"]


def test_a_loaded_file_that_the_model_saw_only_in_part_must_be_read(bench, client, make_backend):
    texts = {
        "AGENTS.md": 'Tea\n\n<!-- MEMORY_FIELDS\n{"owner": "ada"}\n-->\n',
        "skills/book/SKILL.md": "---\nname: book\ndescription: Books a seat.\n---\nAsk for the aisle.\n",
    }
    bench.commit(*(put(path, text) for path, text in texts.items()))
    backend, paths = make_backend(client), [f"/{path}" for path in texts]
    backend.download_files(paths)
    results = run_agent(backend, [write(path, "blind\n") for path in paths], memory=paths[:1], skills=["/skills/"])
    assert ["Read it before" in result for result in results] == [True, True]
    assert bench.texts() == texts
    assert [each.error for each in backend.upload_files([(path, b"new\n") for path in paths])] == [None, None]


def test_two_backends_of_one_task_keep_each_others_writes(bench, client, make_backend):
    bench.put("a.md", "a b c d\n")
    task = client.task("run")
    reader, editors = make_backend(task), [make_backend(task) for _ in range(4)]
    reader.read("/a.md")

    async def edit_all():
        await asyncio.gather(*(each.aedit("/a.md", c, c.upper()) for each, c in zip(editors, "abcd", strict=True)))

    asyncio.run(edit_all())
    assert "Read it again" in reader.write("/a.md", "a b c d e\n").error
    assert "Read it again" in reader.delete("/a.md").error
    assert reader.read("/a.md").file_data["content"] == bench.read("a.md") == "A B C D\n"
    assert reader.write("/a.md", "A B C D e\n").error is None


def test_a_file_can_be_written_after_the_text_that_was_read_is_forgotten(bench, client, make_backend):
    bench.put("a.md", "secret\n")
    backend, pinned = make_backend(client), make_backend(client.task("run"))
    backend.read("/a.md")
    forget(bench, paths=["a.md"])
    assert "erased" in pinned.read("/a.md").error
    assert "Read the memory again" in backend.write("/a.md", "new\n").error
    assert backend.write("/a.md", "new\n").error is None


def test_a_glob_matches_either_unicode_form(bench, client, make_backend):
    bench.commit(put("a/cafe\u0301.md", "tea"), put("b/caf\u00e9.md", "tea"))
    for pattern in ("caf\u00e9*", "cafe\u0301*"):
        assert len(make_backend(client).glob(pattern).matches) == 2
