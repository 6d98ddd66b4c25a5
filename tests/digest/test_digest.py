from memory.digest import credits
from memory.digest.digest import Selection, read_digest
from memory.digest.periods import Period
from memory.search.query import across_stores
from memory.text.versions import to_iso
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.forgetting import forget
from tests.support.round_trips import count_statements
from tests.support.sessions import Laptop, event, session_of
from tests.support.suspicious import KEY


def digest(api, **query):
    return ok(api.get("/digest", **query))


def lines(api, *keys, **query):
    keys = keys or ("change", "text")
    items = api.all("/digest", **query)
    return [(item["path"], *(line[key] for key in keys)) for item in items for line in item["lines"]]


def test_the_lines_of_a_period_are_net_and_counted_by_folder_and_author(bench):
    start = bench.commit(put("a/x.md", "Lives in Oslo\nOwns a cat\n"), put("old.md", "Gone\n"), put("r.md", "Stays\n"))
    agent = bench.as_role("agent")
    agent.commit(put("a/x.md", "Lives in Bergen\nOwns a cat\nFleeting\n"), put("b/tmp.md", "Scratch\n"))
    bench.commit(put("a/x.md", "Tea\nLives in Bergen\nOwns a cat\n"), delete("b/tmp.md"), rename("r.md", "b/r.md"))
    agent.commit(delete("old.md"))
    assert lines(bench, "change", "line", "text", "old_text", "actor", since=start) == [
        ("old.md", "removed", 1, "Gone", None, "agent"),
        ("a/x.md", "added", 1, "Tea", None, "tester"),
        ("a/x.md", "changed", 2, "Lives in Bergen", "Lives in Oslo", "agent"),
    ]
    answer = digest(bench, since=start)
    assert answer["totals"] == {"files": 2, "added": 1, "changed": 1, "removed": 1}
    assert [(item["folder"], item["files"]) for item in answer["folders"]] == [("", 1), ("a/", 1)]
    assert [(item["actor"], item["files"]) for item in answer["authors"]] == [("agent", 2), ("tester", 1)]
    assert lines(bench, since=start, actor="tester") == [("a/x.md", "added", "Tea")]
    assert [actor for _, actor in lines(bench, "actor", since=start, order="author")] == ["agent", "agent", "tester"]
    assert lines(bench, since=start, prefix="b/") == []


def test_a_line_that_goes_to_another_file_is_no_news(bench):
    start = bench.commit(put("a.md", "Tea\nCats\n"), put("whole.md", "Dogs\n"))
    bench.commit(put("a.md", "Tea\n"), delete("whole.md"))
    bench.put("b.md", "- Cats\nDogs\nBirds\n")
    assert (lines(bench, since=start), digest(bench, since=start)["moved"]) == ([("b.md", "added", "Birds")], 2)


def test_a_period_is_given_by_versions_times_dates_or_tags(bench):
    first, second = bench.put("a.md", "one\n"), bench.put("b.md", "two\n")
    ok(bench.post("/tags", name="v2"))
    bench.put("c.md", "three\n")
    for since, until in [(first, second), (to_iso(first), to_iso(second)), (first, "v2")]:
        assert lines(bench, since=since, until=until) == [("b.md", "added", "two")]
    assert len(lines(bench)) == len(lines(bench, since=to_iso(first)[:10], until="9999-01-01")) == 3
    assert lines(bench, until="2020-01-01") == lines(bench, since="2999-01-01") == lines(bench, until=0) == []
    for bad in ({"since": second, "until": first}, {"since": "2026-13-45"}, {"cursor": "x"}, {"prefix": "\0"}):
        assert refusal(bench.get("/digest", **bad)) == (422, "invalid_input")
    assert refusal(bench.get("/digest", since="nonsense")) == (404, "not_found")
    assert refusal(bench.server.get("/digest", since="v2")) == (422, "invalid_input")


def test_what_the_first_scan_found_is_not_learned(make_bench):
    for mode in ("inline", "observe"):
        bench = make_bench(
            {"a.md": "Old\n", "b.md": "Older\n", "c.md": "咖啡很好喝，我每天都喝。\r\n".encode("gbk")}, mode=mode
        )
        bench.save("a.md", "Old\r\nNew\r\n")
        bench.save("c.md", "咖啡很好喝，我每天都喝。\r\n用户住在上海，喜欢绿茶。\r\n".encode("gbk"))
        bench.scan()
        if mode == "inline":
            ok(bench.post("/upgrade"))
        assert lines(bench, "line", "text") == [("a.md", 2, "New"), ("c.md", 2, "用户住在上海，喜欢绿茶。")]
        assert digest(bench)["first_seen"] == 3


def test_each_line_names_its_session_also_after_a_revert(bench):
    laptop = Laptop(bench)
    laptop.send(event("prompt", "Remember tea"), laptop.edit("a.md", "Tea\n"))
    laptop.send(event("prompt", "Cats", session="s2"), laptop.edit("a.md", "Tea\nCats\n", session="s2"))
    ok(bench.post("/reverts", data_version=bench.put("a.md", "Cats\n"), reason="r"))
    first, second = (session_of(bench, name)["id"] for name in ("s1", "s2"))
    assert lines(bench, "text", "task") == [("a.md", "Tea", first), ("a.md", "Cats", second)]


def test_an_author_that_would_take_too_long_to_find_is_not_guessed(bench, monkeypatch):
    monkeypatch.setattr(credits, "_MOST_REVISIONS", 2)
    bench.as_role("agent").put("a.md", "one\n")
    bench.put("a.md", "one\ntwo\n")
    bench.put("a.md", "one\ntwo\nthree\n")
    assert lines(bench, "text", "actor") == [("a.md", "one", None), ("a.md", "two", None), ("a.md", "three", "tester")]


def test_a_branch_has_its_own_digest_and_a_merge_keeps_each_author(bench):
    start = bench.put("a.md", "Base\n")
    branch = bench.as_role("agent").branch()
    branch.put("a.md", "Base\nFirst\n")
    bench.on("try").put("a.md", "Base\nFirst\nSecond\n")
    bench.put("b.md", "Main\n")
    written = [("a.md", "First", "agent"), ("a.md", "Second", "tester")]
    assert lines(branch, "text", "actor", since=start) == written
    assert lines(bench, "text", since=start) == [("b.md", "Main")]
    before, proposal = bench.head(), branch.propose()
    ok(bench.reviewer.approve(proposal))
    ok(bench.reviewer.merge(proposal))
    assert lines(bench, "text", "actor", since=before) == written


def test_pruned_and_forgotten_texts_leave_a_marked_gap(bench):
    start = bench.commit(put("a.md", "one\n"), put("doomed.md", "Private\n"))
    bench.put("a.md", "one\ntwo\n")
    bench.put("a.md", "one\ntwo\nthree\n")
    ok(bench.post("/prune", keep=2, reason="r"))
    bench.as_role("agent").put("b.md", "Call Zebulon\nTea\n")
    forget(bench, phrase="Zebulon")
    forget(bench, paths=["doomed.md"])
    answer = bench.get("/digest", since=start)
    assert [(item["path"], item["gap"]) for item in ok(answer)["items"]] == [
        ("a.md", "erased"),
        ("b.md", None),
        ("doomed.md", "erased"),
    ]
    assert {("a.md", "three", "tester"), ("b.md", "Tea", "agent")} < set(lines(bench, "text", "actor", since=start))
    for text in (answer.text, bench.get("/digest").text, bench.get("/digest", until=start).text):
        assert "Zebulon" not in text
        assert "Private" not in text


def test_a_prefix_token_learns_nothing_of_other_folders(bench):
    start = bench.commit(put("d/out.md", "Leaves\n"), put("e/in.md", "Arrives\n"), put("d/a.md", "Kept\nMoves\n"))
    bench.commit(rename("d/out.md", "e/out.md"), rename("e/in.md", "d/in.md"), put("d/a.md", "Kept\n"))
    bench.as_role("agent").commit(put("e/out.md", "Leaves\nHidden\n"), put("e/b.md", "Moves\n"))
    confined = bench.as_role("viewer", prefix="d")
    assert lines(confined, "change", "text", "actor", since=start) == [
        ("d/a.md", "removed", "Moves", "tester"),
        ("d/in.md", "added", "Arrives", "tester"),
        ("d/out.md", "removed", "Leaves", "tester"),
    ]
    for answer in (confined.get("/digest", since=start), confined.server.get("/digest"), confined.get("/digest")):
        assert [word for word in ("e/", "Hidden", "agent") if word in answer.text] == []
    assert digest(confined, prefix="e/")["totals"]["files"] == digest(confined, since=start)["moved"] == 0


def test_secrets_are_masked_and_hidden_characters_revealed(bench):
    start = bench.put("a.md", f"The token is {KEY} now\n")
    bench.put("a.md", f"The token was {KEY} once\nPay\u202e Eve\0\n")
    assert KEY[:12] not in bench.get("/digest", since=start).text
    assert lines(bench, "text", since=start)[1] == ("a.md", "Pay⟦U+202E⟧ Eve⟦U+0000⟧")


def test_pages_keep_their_period_and_say_what_they_leave_out(bench):
    bench.commit(*(put(f"{number}.md", f"a{number}\nb{number}\nc{number}\n") for number in range(5)))
    first = digest(bench, limit=2, lines=1)
    assert (first["totals"]["added"], [item["more_lines"] for item in first["items"]]) == (15, [2, 2])
    bench.put("00.md", "later\n")
    second = digest(bench, limit=3, cursor=first["next"])
    assert ([item["path"] for item in second["items"]], second["next"]) == (["2.md", "3.md", "4.md"], None)
    parts, cursor = [], ""
    while cursor is not None:
        part = read_digest(bench.store.main, Period(0), Selection(files_compared=4), by=OPERATOR, cursor=cursor)
        parts.append(([file.path for file in part.files.items], part.totals.files, part.uncounted_files))
        cursor = part.files.next
    assert parts == [(["0.md", "00.md", "1.md", "2.md"], 4, 2), (["3.md", "4.md"], 2, 4)]


def test_the_number_of_queries_does_not_grow_with_the_files(bench):
    def count_queries(files):
        for writer in (bench, bench.as_role("agent")):
            writer.commit(*(put(f"{files}/{number}.md", f"{id(writer)} {number}\n") for number in range(files)))
        return count_statements(lambda: read_digest(bench.store.main, Period(0), by=OPERATOR))

    assert count_queries(20) <= count_queries(2)


def test_all_stores_are_those_that_the_token_may_read(make_bench):
    one, two = sorted((make_bench(), make_bench()), key=lambda bench: bench.name)
    one.put("a.md", "Green tea\n")
    two.commit(put("a.md", "Green tea with jasmine\n"), put("b.md", "Jasmine rice\n"))
    listed = one.server.all("/digest", limit=1, files=1)
    assert [(own["store"], own["totals"]["files"]) for own in listed] == [(one.name, 1), (two.name, 2)]
    assert [item["path"] for item in digest(two, cursor=listed[1]["next"])["items"]] == ["b.md"]
    found = one.server.all("/search", limit=1, q="jasmine tea", hits=1)
    assert [(own["store"], own["hits"][0]["path"], own["more"]) for own in found] == [
        (two.name, "a.md", True),
        (one.name, "a.md", False),
    ]
    viewer, runner = one.as_role("viewer", store_id=one.store.id), one.as_role("runner")
    for route, query in (("/digest", {}), ("/search", {"q": "tea"})):
        assert [own["store"] for own in viewer.server.all(route, limit=10, **query)] == [one.name]
        assert runner.server.all(route, limit=10, **query) == []
    assert refusal(runner.server.get("/search", q=" ")) == (422, "invalid_input")


def test_a_store_whose_index_is_far_behind_is_skipped(bench, monkeypatch):
    monkeypatch.setattr(across_stores, "_MOST_UNINDEXED", 1)
    bench.commit(put("a.md", "Tea"), put("b.md", "Tea"))
    assert ok(bench.server.get("/search", q="tea")) == {"items": [], "next": None, "skipped": [bench.name]}
