"""The LangGraph store: exact values, readable memories, and the same answers as LangGraph's own store."""

import asyncio
import json
import random
import threading

import pytest

from pastview_client import Forbidden, InvalidInput
from pastview_client._items.paths import address_of, path_of
from pastview_client._items.text import text_of, value_of
from tests.support.api import ok
from tests.support.frameworks import consumed, protect

NS = ("users", "ada")
STRINGS = [
    *("", " ", "\n", "a b \n\n", "one\r\ntwo three\r\n", "a b\r", "\ufeffa b", "no", "1.0", "a: b", "偏好靠窗的座位。"),
    *(
        "nul \0 here",
        "lone \ud800 one",
        "\udfff",
        "--> a b",
        "```\nopen fence",
        "---\ntitle: x\n---\nText",
        "---\na: [",
    ),
    'a\n\n<!-- MEMORY_FIELDS\n{"a": 1}\n-->\n',
    'a\n\n<!-- VERSION_HISTORY\n{"data_version": 1, "status": "deleted", "versions": []}\n-->\n',
]
VALUES = [
    *({name: text} for text in STRINGS for name in ("content", "bio")),
    *({"text": text, "n": 1} for text in STRINGS),
    {},
    {"a": None, "b": True, "c": 1.0, "d": -0.0, "e": 1e300, "f": 10**40, "g": -(10**1500), "h": [], "i": {}},
    {"kind": "Memory", "content": {"content": "Likes tea."}, "more": [{"text": "a b"}, [[]]]},
    {"$body": "x", "$$": {"$body": "a b"}, "$ref": [{"$body": "y"}], "": "c d", "\0\ud800-->": 1},
]
KEYS = [
    *(
        "",
        ".hidden",
        "a//b",
        "..",
        ".",
        "/",
        "https://example.com/a?b=c#d",
        "pastview://s/a",
        "%",
        "%2F",
        "a%/b",
        " a ",
    ),
    *("Key", "key", "caf\u00e9", "cafe\u0301", "座位", "a.tmp", "a.bak.1", "a~", "a\\b", "\0\n", "\ud800", "%\u0301"),
    *("node_modules", "users", "users.md", "x" * 250, "x" * 251, "x" * 250 + ".y", "长" * 300, "\\\u0301", ":\u0301"),
]


@pytest.fixture
def make_store():
    from pastview_client.langgraph import PastviewStore

    return PastviewStore


def exactly(value):
    return json.dumps(value, sort_keys=True)


def test_values_come_back_exactly(bench, client, make_store):
    from langgraph.store.base import PutOp

    store = make_store(client)
    store.batch(PutOp(NS, f"{number:03}", value) for number, value in enumerate(VALUES))
    assert len(list(client.changes(0))) == 1
    bench.scan()
    assert [exactly(item.value) for item in store.search(NS, limit=1000)] == list(map(exactly, VALUES))


def test_random_values_and_keys_are_reversible():
    chance = random.Random(1)
    pieces = [*STRINGS, "$", "$body", "~1", "content", "%", "/", ".", "tmp", "\u0301", "A", "x" * 120]

    def string():
        return "".join(chance.choices(pieces, k=chance.randint(0, 4))).replace("\udfff", "-\udfff")

    def member(depth):
        return {string(): member(depth - 1) for _ in range(3)} if depth and chance.random() < 0.4 else string()

    for _ in range(1000):
        value = {chance.choice(["content", string()]): member(2) for _ in range(chance.randint(0, 3))}
        assert exactly(value_of(text_of(value))) == exactly(value)
        address = ((string().replace(".", "").replace("\0", "") or "a",), string())
        assert address_of(path_of(*address)) == address


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    "value", [{"a": float("nan")}, {1: "a b"}, {"a": {1}}, {"a": b""}, nested(65), {"a": "\ud83d" + "\ude00"}, ["a"]]
)
def test_a_value_that_json_would_change_is_refused(value):
    with pytest.raises((TypeError, ValueError)):
        text_of(value)


def test_a_refused_put_writes_nothing(bench, client, make_store):
    from langgraph.store.base import PutOp

    store, good = make_store(client), PutOp(NS, "good", {})
    with pytest.raises(InvalidInput, match=r"'bad' .* can't be stored as JSON"):
        store.batch([good, PutOp(NS, "bad", {"a": object()})])
    with pytest.raises(InvalidInput, match="longer than the limit"):
        store.batch([good, PutOp(NS, "x" * 2000, {})])
    with pytest.raises(NotImplementedError, match="ttl"):
        store.batch([good, PutOp(NS, "bad", {}, ttl=5)])
    with pytest.raises(ValueError, match="periods"):
        store.batch([good, PutOp(("..",), "bad", {})])
    assert bench.texts() == {}


def test_awkward_keys_and_labels_stay_apart(bench, memories, make_store):
    from langgraph.store.base import GetOp, PutOp

    labels = [key for key in KEYS if key and "." not in key and "\0" not in key]
    addresses = [(("users",), key) for key in KEYS] + [(("users", label), "k") for label in labels]
    store = make_store(memories())
    store.batch(PutOp(*address, {"n": number}) for number, address in enumerate(addresses))
    assert [item.value["n"] for item in store.batch(GetOp(*a) for a in addresses)] == list(range(len(addresses)))
    assert sorted((item.namespace, item.key) for item in store.search((), limit=100)) == sorted(addresses)
    assert store.list_namespaces() == sorted({namespace for namespace, _ in addresses})
    assert {"users/座位.md", "users/%2Ehidden.md", "users/https:%2F%2Fexample.com%2Fa?b=c#d.md"} < set(bench.texts())
    store.batch(PutOp(*address, None) for address in addresses)
    assert bench.texts() == {}


def test_a_value_is_a_readable_memory_that_a_person_can_edit(bench, client, make_store):
    store = make_store(client)
    store.put(NS, "seat", {"topic": "travel", "text": "偏好靠窗的座位。", "trips": 3})
    first, memory = store.get(NS, "seat"), client.read_memory("users/ada/seat.md")
    assert (memory.body, memory.fields) == ("偏好靠窗的座位。", {"topic": "travel", "$body": "text", "trips": 3})
    bench.put(memory.path, memory.text.replace("靠窗", "靠过道").replace("3", "4") + "Not on trains.")
    second = store.get(NS, "seat")
    assert second.value == {"topic": "travel", "text": "偏好靠过道的座位。\nNot on trains.", "trips": 4}
    assert first.updated_at == first.created_at == second.created_at < second.updated_at


def test_other_files_in_the_folder_do_not_break_a_search(bench, client, make_store):
    broken, quoted = 'Tea\n\n<!-- MEMORY_FIELDS\n{"a": }\n-->\n', 'Tea\n```\n<!-- MEMORY_FIELDS\n{"a": 1}\n-->\n```\n'
    texts = {"n/Plain.md": "# Tea\n", "n/broken.md": broken, "n/quoted.md": quoted}
    for path, text in (texts | dict.fromkeys(["top.md", "n/v1.2/a.md", "n/100%.md", "n/%FF.md"], "Tea")).items():
        bench.put(path, text)
    store, expected = make_store(client), {path[2:-3]: {"content": text} for path, text in texts.items()}
    for options in ({}, {"query": "tea"}, {"filter": {"a": {"$ne": 5}}}):
        assert {item.key: item.value for item in store.search((), **options)} == expected
    assert store.search((), filter={"a": {"$gt": 0}}) == []
    assert store.list_namespaces() == [("n",)]


def test_a_query_ranks_filters_and_pages(client, make_store):
    from langgraph.store.base import PutOp

    store = make_store(client)
    store.batch(PutOp(NS, f"k{n}", {"text": "tea " + "and more " * n, "n": n, "side": "ab"[n % 2]}) for n in range(12))
    store.put(("users", "adam"), "other", {"text": "tea", "drink": "oolong"}, index=False)
    hits = store.search(NS, query="tea", limit=20)
    assert [hit.value["n"] for hit in hits] == list(range(12))
    assert hits[0].score > hits[-1].score > 0
    wanted = {"n": {"$gte": 6}, "side": "b"}
    assert [hit.key for hit in store.search(NS, query="tea", filter=wanted, offset=1, limit=2)] == ["k9", "k11"]
    assert [hit.key for hit in store.search((), query="oolong " + "x " * 3000)] == ["other"]


def test_a_task_is_pinned_and_records_only_what_the_caller_got(bench, client, make_store):
    live = make_store(client)
    for number in range(6):
        live.put(NS, f"k{number}", {"text": "tea", "n": number, "id": f"id{number}"})
    store = make_store(task := client.task("run"))
    live.put(NS, "k3", {"n": 0})
    store.list_namespaces()
    store.delete(NS, "k5")
    assert consumed(bench, task) == []
    assert [item.key for item in store.search(NS, filter={"n": {"$gt": 1}}, offset=1, limit=1)] == ["k3"]
    assert [item.key for item in store.search(NS, offset=1, limit=1)] == ["k1"]
    assert [item.key for item in store.search(NS, query="tea", filter={"id": "id4"})] == ["k4"]
    assert consumed(bench, task) == [f"users/ada/k{number}.md" for number in (1, 3, 4)]


@pytest.mark.parametrize("cause", ["erased", "withheld"])
def test_a_task_gets_full_pages_although_it_cannot_read_some_items(bench, client, make_store, cause):
    live, versions = make_store(client), {}
    for key, user in zip("abcdef", ["lin", "ada", "lin", "ada", "ada", "ada"], strict=True):
        live.put(NS, key, {"text": f"Tea {key}", "kind": "fact", "scope": {"user": user}})
        versions[key] = client.head()
    if cause == "withheld":
        ok(bench.post("/schema", source="{version: v1, kinds: {fact: {scope: [user]}}}"))
    store = make_store(client.task("run", scope={"user": "ada"} if cause == "withheld" else None))
    for key in "ac" if cause == "erased" else "":
        live.put(NS, key, {"text": "Replaced"})
        ok(bench.post("/redactions", path=f"users/ada/{key}.md", data_version=versions[key], reason="A leak"))
    for conditions in (None, {"kind": "fact"}):
        pages = [store.search(NS, filter=conditions, offset=offset, limit=2) for offset in (0, 2, 4)]
        assert [[item.key for item in page] for page in pages] == [["b", "d"], ["e", "f"], []]


def test_a_stale_put_is_merged_or_raises(bench, client, make_store):
    from pastview_client.langgraph import NotSaved

    base = {"text": "- tea\n", "tags": ["a"], "size": {"x": 1, "y": 1}}
    make_store(client).put(NS, "k", base)
    first, second, third = (make_store(client.task("run")) for _ in range(3))
    first.put(NS, "k", {"text": "- tea\n- 咖啡\n", "tags": ["a", "b"], "size": {"x": 2, "y": 1}})
    second.put(NS, "k", {"text": "- tea\n- milk\n", "tags": ["a", "c"], "size": {"x": 1, "y": 2}})
    merged = {"text": "- tea\n- 咖啡\n- milk\n", "tags": ["a", "b", "c"], "size": {"x": 2, "y": 2}}
    assert make_store(client).get(NS, "k").value == merged
    with pytest.raises(NotSaved) as caught:
        third.put(NS, "k", base | {"size": {"x": 3, "y": 1}})
    assert bench.proposal(caught.value.written.proposal)["state"] == "open"
    assert make_store(client).get(NS, "k").value == merged


def test_writers_of_different_members_conflict_or_get_both_changes():
    from memory.text.merge.document import merge_documents

    chance, clean, names = random.Random(2), 0, ["content", "bio", "n"]

    def member():
        word = chance.random()
        prose = [f"a {word}", f"一{word}\n二{word}\n", f"c {word}\r\n", f"{word} \0", {"x": 1, "y": f"e {word}"}]
        return chance.choice([*prose, "x", 1, None, [1], [1, 2], {"x": 1}])

    for _ in range(1000):
        base = {name: member() for name in chance.sample(names, chance.randint(0, 3))}
        ours, theirs = ({name: member()} for name in chance.sample(names, 2))
        if not (merge := merge_documents(*map(text_of, (base, base | ours, base | theirs)))).overlaps:
            clean += 1
            assert value_of(merge.text) == base | ours | theirs, (base, ours, theirs)
    assert clean > 500


def test_a_held_put_or_delete_raises(bench, client, make_store):
    from pastview_client.langgraph import NotSaved

    store = make_store(client)
    store.put(NS, "k", {"n": 1})
    protect(bench, "users/")
    for write in (lambda: store.put(NS, "k", {"n": 2}), lambda: store.delete(NS, "k")):
        with pytest.raises(NotSaved, match=r"proposal \d+") as caught:
            write()
        assert caught.value.code == "held"
    assert store.get(NS, "k").value == {"n": 1}


def test_a_prefix_token_a_branch_and_a_private_task(bench, client_as, make_store):
    bench.put("other/n/k.md", "Secret tea")
    with client_as(bench.as_role("agent", prefix="team/")) as confined:
        store = make_store(confined.task("run"), folder="/team/")
        store.put(("n",), "k", {"text": "Green tea"})
        assert [item.key for item in store.search((), query="tea", filter={"n": None})] == ["k"]
        assert make_store(confined).list_namespaces() == [("team", "n")]
        with pytest.raises(Forbidden):
            make_store(confined).get(("other", "n"), "k")
    bench.branch("try").put("team/n/k.md", "On a branch")
    with client_as(bench, branch="try") as branched:
        store = make_store(branched.task("run", writes="private"), folder="team")
        store.put(("n",), "own", {"n": 1})
        assert [item.value for item in store.search((), filter={"x": None})] == [{"content": "On a branch"}, {"n": 1}]
    assert set(bench.texts()) == {"other/n/k.md", "team/n/k.md"}


def random_operation(chance):
    from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp

    def labels(least, choices=("a", "ab", "用户/1")):
        return tuple(chance.choices(choices, k=chance.randint(least, 2)))

    address, number = (labels(1), chance.choice(["a", ".k", "k/1"])), chance.randint(0, 3)
    value = {"n": number, "text": chance.choice(STRINGS), "in": {"tags": [number % 2]}}
    comparison = {"n": {chance.choice(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]): number}}
    conditions = chance.choice(
        [None, comparison, comparison, {"in": value["in"]}, {"text": value["text"]}, {"x": None}]
    )
    sides = chance.sample(["prefix", "suffix"], chance.randint(0, 2))
    matches = tuple(MatchCondition(side, labels(1, ("a", "用户/1", "*"))) for side in sides)
    return chance.choice(
        [
            *[PutOp(*address, value)] * 3,
            PutOp(*address, None),
            GetOp(*address),
            *[SearchOp(labels(0), conditions, chance.choice([0, 2, 50]), chance.randint(0, 1))] * 2,
            ListNamespacesOp(matches, chance.choice([None, 1, 2]), chance.choice([2, 50]), chance.randint(0, 1)),
        ]
    )


def comparable(result):
    if isinstance(result, list):
        return list(map(comparable, result))
    return (result.namespace, result.key, exactly(result.value)) if hasattr(result, "key") else result


def test_random_operations_agree_with_the_in_memory_store(memories, make_store):
    from langgraph.store.memory import InMemoryStore

    chance, store, reference = random.Random(3), make_store(memories(), folder="graph"), InMemoryStore()
    for _ in range(25):
        operations = [random_operation(chance) for _ in range(chance.randint(1, 5))]
        items = reference.search((), limit=100)
        for operation, result in zip(operations, store.batch(operations), strict=True):
            assert comparable(result) == comparable(expected_of(operation, items)), operation
        reference.batch(operations)


def expected_of(operation, items):
    """Answer from a fresh in-memory store, which has no empty namespaces, and order a search by path."""
    from langgraph.store.base import PutOp, SearchOp
    from langgraph.store.memory import InMemoryStore

    fresh = InMemoryStore()
    fresh.batch(PutOp(item.namespace, item.key, item.value) for item in items)
    if not isinstance(operation, SearchOp):
        return fresh.batch([operation])[0]
    [found] = fresh.batch([operation._replace(offset=0, limit=100)])
    return sorted(found, key=lambda item: path_of(item.namespace, item.key))[operation.offset :][: operation.limit]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_agent_remembers_through_parallel_tools(bench, client, make_store, is_async):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime, tool

    from tests.support.fake_model import run, scripted

    @tool
    def remember(key: str, fact: str, runtime: ToolRuntime) -> str:
        """Save a fact."""
        runtime.store.put(NS, key, {"text": fact})
        return "Saved."

    @tool
    def recall(query: str, runtime: ToolRuntime) -> str:
        """Find a fact."""
        return runtime.store.search(NS, query=query)[0].value["text"]

    saves = [("remember", {"key": key, "fact": f"Likes {key}."}) for key in ("tea", "trains", "tea")]
    model = scripted(saves, [("recall", {"query": "trains"}), ("recall", {"query": "aisle"})])
    make_store(client).put(NS, "seat", {"text": "Aisle."})
    with client.task("run") as task:
        agent = create_agent(model, [remember, recall], store=make_store(task))
        assert run(agent, is_async) == ["Saved."] * 3 + ["Likes trains.", "Aisle."]
    assert consumed(bench, task) == ["users/ada/seat.md"]
    assert set(bench.texts()) == {"users/ada/seat.md", "users/ada/tea.md", "users/ada/trains.md"}


def test_async_calls_leave_the_loop_free(client, make_store, monkeypatch):
    loop_ran, get = threading.Event(), client._transport.get
    monkeypatch.setattr(client._transport, "get", lambda *a, **k: loop_ran.wait(30) and get(*a, **k))

    async def main():
        store = make_store(client)
        await store.aput(NS, "k", {"n": 1})
        asyncio.get_running_loop().call_soon(loop_ran.set)
        return await store.aget(NS, "k")

    assert asyncio.run(main()).value == {"n": 1}


def test_both_adapters_take_an_async_task(bench, client, async_client, make_store):
    from pastview_client.deepagents import PastviewBackend

    bench.put("n/a.md", "Pinned")
    threaded = async_client._sync._transport.blocking()._http
    threaded._transport = client._transport._http._transport

    async def main():
        async with async_client, async_client.task("run") as task:
            await async_client.write_memory("n/a.md", "Later")
            await make_store(task).aput(("n",), "b", {"text": "Own"})
            return task, await make_store(task).aget(("n",), "a"), await PastviewBackend(task).aread("/n/b.md")

    task, item, own = asyncio.run(main())
    assert (item.value, own.file_data["content"][:4]) == ({"content": "Pinned"}, "Own\n")
    assert consumed(bench, task) == ["n/a.md"]
    assert threaded.is_closed


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ({"text": "- tea\n"}, {"content": "- tea\n- seat\n", "text": "tea"}, {"text": "- tea\n- milk\n"}),
        ({"text": "a\nb\nc"}, {"note": "a\nb\nc"}, {"text": "a\nb\nC"}),
        ({}, {"content": "Likes tea."}, {"content": None}),
        ({"text": "---\na: [\n---\nb"}, {"note": "---\na: [\n---\nb"}, {"text": "---\na: [\n---\nB"}),
        ({}, {"bio": {"text": "Likes tea."}}, {"bio": {"text": 1}}),
        ({}, {"a/b": "Likes tea."}, {"a/b": 1}),
        ({}, {"$a": "Likes tea."}, {"$a": 1}),
    ],
)
def test_a_merge_never_puts_text_under_another_member(base, ours, theirs):
    from memory.text.merge.document import merge_documents

    for sides in ((base, ours, theirs), (base, theirs, ours)):
        assert merge_documents(*map(text_of, sides)).overlaps


def test_files_from_before_the_first_scan_are_items(make_bench, make_store, client):
    client._transport._store = make_bench({"n/a.md": "\ufeffTea\n"}).name
    assert client.read_memory("n/a.md").data_version is None
    for options in ({}, {"query": "tea"}, {"filter": {"x": None}}):
        assert [item.value for item in make_store(client).search(("n",), **options)] == [{"content": "Tea\n"}]
