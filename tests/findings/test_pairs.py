"""Duplicates and contradictions, from the write to the finding."""

from collections import Counter

import pytest

from memory.findings import changes
from memory.findings.inbox.excerpts import excerpts_of
from memory.findings.models import CheckCursor, IndexedStatement, Recheck
from memory.findings.runner.follower import check_some
from memory.findings.statements.index import BUCKET_SIZE
from memory.ledger.models import Alert
from tests.support.api import ok
from tests.support.findings import check_all
from tests.support.forgetting import forget
from tests.support.pairs import FRIDAY, OTHER, TUESDAY, pairs

WRAPPED = "The nightly backups of the billing database and its replicas are\nkept for"


@pytest.mark.parametrize("catch_up", [check_all, lambda: None], ids=["at once", "later"])
def test_the_finding_is_on_the_newer_line_and_names_the_older(bench, catch_up):
    for path, text in [("z.md", TUESDAY), ("a.md", FRIDAY), ("z.md", OTHER + TUESDAY)]:
        bench.put(path, text)
        catch_up()
    assert pairs(bench) == [("contradiction", "a.md", 1)]
    [item] = ok(bench.get("/findings", kind="contradiction"))["items"]
    assert "different date" in item["detail"]
    finding = Alert.findings.get(kind="contradiction")
    assert (finding.other_seen_in.path, finding.other_line) == ("z.md", 2)


@pytest.mark.parametrize(
    ("older", "newer", "marked"),
    [
        ("1. The standup starts at 9:30.", "- The standup starts at **10:15**", ["10:15", "9:30"]),
        ("用户喜欢吃辣。", "用户不喜欢吃辣。", ["不", ""]),
        (TUESDAY, TUESDAY, ["", ""]),
        (f"{WRAPPED} 30 days.", f"{WRAPPED} 90 days.", ["90", "30"]),
    ],
)
def test_both_lines_are_shown_with_their_difference_marked(bench, older, newer, marked):
    bench.put_all({"a.md": older, "b.md": newer})
    check_all()
    [excerpts] = excerpts_of(bench.store, [Alert.findings.get()]).values()
    assert [excerpt.text for excerpt in excerpts] == [" ".join(text.split()) for text in (newer, older)]
    assert [excerpt.marked for excerpt in excerpts] == marked


def test_the_newer_line_is_found_when_its_file_is_indexed_first(bench, monkeypatch):
    monkeypatch.setattr(changes, "_BYTES_AT_ONCE", 1)
    for path, text in [("a.md", TUESDAY), ("b.md", FRIDAY), ("a.md", OTHER + TUESDAY)]:
        bench.put(path, text)
    assert pairs(bench) == [("contradiction", "b.md", 1)]


@pytest.mark.parametrize("path", ["a.md", "b.md"])
@pytest.mark.parametrize(
    "change", [{"op": "put", "text": OTHER}, {"op": "delete"}, {"op": "rename", "to": "2026-03-01.md"}]
)
def test_the_finding_closes_when_either_line_goes(bench, path, change):
    bench.put_all({"a.md": "用户不吃香菜。\n", "b.md": "- 用户不吃香菜\n"})
    assert pairs(bench) == [("duplicate", "b.md", 1)]
    bench.commit({"path": path, **change})
    assert pairs(bench) == []


def test_a_line_that_is_twice_in_one_file_is_one_finding(bench):
    bench.put("a.md", TUESDAY + OTHER + TUESDAY)
    assert pairs(bench) == [("duplicate", "a.md", 3)]
    bench.put("a.md", OTHER + TUESDAY)
    assert pairs(bench) == []


def test_a_pair_stays_one_finding_while_both_files_change_around_it(bench, monkeypatch):
    bench.put_all({"a.md": TUESDAY, "b.md": FRIDAY})
    check_all()
    monkeypatch.setattr(changes, "_BYTES_AT_ONCE", 1)
    bench.put("a.md", "# Notes\n" + TUESDAY)
    bench.put("b.md", OTHER + FRIDAY)
    # A recheck reaches the new text of b.md before the cursor does.
    Recheck.objects.create(cursor=CheckCursor.objects.get(name="pairs"), memory=Alert.findings.get().memory)
    check_some(bench.store)
    assert pairs(bench) == [("contradiction", "b.md", 2)]
    assert Alert.findings.count() == 1


def test_findings_close_when_a_line_becomes_boilerplate_and_return_when_it_is_rare_again(bench):
    bench.put_all({"a.md": OTHER, "b.md": OTHER})
    assert len(pairs(bench)) == 1
    copies = [f"copy-{letter}.md" for letter in "cdefghijklmnopqrstuvwxyz"]
    bench.put_all(dict.fromkeys(copies, OTHER))
    assert pairs(bench) == []
    sizes = Counter(key for keys in IndexedStatement.objects.values_list("keys", flat=True) for key in keys)
    assert max(sizes.values()) == BUCKET_SIZE
    bench.commit(*({"op": "delete", "path": path} for path in copies))
    assert pairs(bench) == [("duplicate", "b.md", 1)]


def test_a_pair_in_one_users_folder_is_found_among_many_users_with_the_same_line(bench):
    bench.put_all({f"users/u{number}/a.md": TUESDAY for number in range(4 * BUCKET_SIZE)})
    assert pairs(bench) == []
    bench.put("users/u20/b.md", FRIDAY)
    assert pairs(bench) == [("contradiction", "users/u20/b.md", 1)]


def test_a_restricted_caller_does_not_learn_of_a_pair_with_a_line_outside_its_folder(bench):
    bench.put_all({"private/a.md": TUESDAY, "open/b.md": FRIDAY + OTHER, "open/c.md": OTHER})
    assert len(pairs(bench)) == 2
    response = bench.as_role("agent", prefix="open").get("/findings", state="any")
    assert [item["kind"] for item in ok(response)["items"]] == ["duplicate"]
    assert b"private" not in response.content


@pytest.mark.parametrize("what", [{"paths": ["a.md"]}, {"phrase": "zanzibar"}])
def test_forgetting_erases_the_index_and_closes_the_finding(bench, what):
    bench.put_all({"a.md": "Ada prefers zanzibar.\n", "b.md": "Ada prefers tea.\n"})
    indexed = IndexedStatement.objects.filter(words__contains="zanzibar")
    assert pairs(bench)
    assert indexed.exists()
    forget(bench, **what)
    assert not indexed.exists()
    assert pairs(bench) == []


@pytest.mark.parametrize("path", ["a.md", "b.md"])
def test_a_dismissed_pair_follows_the_rename_of_either_side(bench, path):
    bench.put_all({"a.md": TUESDAY, "b.md": FRIDAY})
    check_all()
    ok(bench.post("/findings/dismiss", kind="contradiction", reason="two teams"))
    bench.commit({"op": "rename", "path": path, "to": "moved.md"})
    assert pairs(bench) == []
    [item] = ok(bench.get("/findings", state="any"))["items"]
    assert item["state"] == "dismissed"
    assert {item["path"], item["other_path"]} == {"a.md", "b.md", "moved.md"} - {path}


def test_a_rename_into_another_users_folder_closes_the_pair_and_a_rename_back_raises_it(bench):
    bench.put_all({"users/ada/a.md": TUESDAY, "users/ada/b.md": FRIDAY})
    assert pairs(bench) == [("contradiction", "users/ada/b.md", 1)]
    bench.commit({"op": "rename", "path": "users/ada/a.md", "to": "users/bob/a.md"})
    assert pairs(bench) == []
    bench.commit({"op": "rename", "path": "users/bob/a.md", "to": "users/ada/a.md"})
    assert pairs(bench) == [("contradiction", "users/ada/b.md", 1)]


@pytest.mark.parametrize("catch_up", [check_all, lambda: None], ids=["checked", "unchecked"])
@pytest.mark.parametrize("is_kept", [True, False])
def test_pruning_keeps_a_pair_only_if_the_heads_have_both_lines(bench, catch_up, is_kept):
    bench.put_all({"a.md": TUESDAY + OTHER, "b.md": FRIDAY})
    check_all()
    bench.put_all({"a.md": "# Notes\n" + (TUESDAY if is_kept else ""), "b.md": "# Notes\n" + FRIDAY})
    catch_up()
    ok(bench.post("/prune", keep=1, reason="space"))
    assert not IndexedStatement.objects.filter(words__contains="printer").exists()
    assert pairs(bench) == ([("contradiction", "b.md", 2)] if is_kept else [])
    finding = Alert.findings.get()
    assert bool(finding.line_hash) == bool(finding.other_line_hash) == is_kept


def test_a_pair_survives_when_forgetting_makes_its_older_line_look_newer(bench):
    bench.put("a.md", TUESDAY + OTHER)
    bench.put("b.md", FRIDAY)
    assert pairs(bench) == [("contradiction", "b.md", 1)]
    finding = Alert.findings.get()
    forget(bench, phrase="printer")
    check_all()
    bench.put("b.md", f"# Deploys\n\n{FRIDAY}")
    assert pairs(bench) == [("contradiction", "b.md", 3)]
    assert Alert.findings.get() == finding


def test_the_records_of_a_schema_are_not_compared(bench):
    fields = '<!-- MEMORY_FIELDS {"schema_version": "v1", "kind": "note", "scope": {"project": "shop"}} -->\n'
    bench.put_all({"a.md": TUESDAY + fields, "b.md": FRIDAY + fields, "c.md": TUESDAY})
    assert pairs(bench) == []
    bench.put("b.md", f"---\nschema_version: 2\n---\n{FRIDAY}")
    assert pairs(bench) == [("contradiction", "c.md", 1)]
