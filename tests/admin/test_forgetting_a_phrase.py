import json
import unicodedata

import pytest

from memory.access.models import AuditDetail, Token
from memory.tasks.models import Task
from tests.support.api import StoreApi, ok, put, refusal
from tests.support.forgetting import left_of, post_forget
from tests.support.pages import plan_of

NOTHING = "Nothing contains this phrase."


@pytest.fixture
def _no_wait_for_files(monkeypatch):
    monkeypatch.setattr("memory.forgetting.operation._DRAIN_SECONDS", 0.3)


def places(answer):
    return {place["path"]: place["detail"] for place in answer["elsewhere"]}


def in_console(owner, bench, **form):
    return owner.post(f"/stores/{bench.name}/forget", {"paths": ""} | form, follow=True)


def test_a_strangers_refused_request_loses_the_phrase(bench):
    StoreApi(bench.http, bench.name, "pv_unknown").get("/raw", path="people/zorblatt.md")
    assert left_of(bench, "zorblatt") == {"access_auditdetail.facts"}
    ok(bench.as_role("owner", store_id=bench.store.id).post("/forget", phrase="zorblatt", reason="asked"))
    assert left_of(bench, "zorblatt") == set()
    assert ok(bench.server.post("/audit/check", **ok(bench.server.get("/audit/head"))))["sound"]


def test_only_an_owner_of_the_server_erases_a_request_that_named_no_store(bench):
    StoreApi(bench.http, "misspelt", "pv_unknown").get("/raw", path="zorblatt.md")
    done = ok(post_forget(bench.as_role("owner", store_id=bench.store.id), phrase="zorblatt"))
    assert "The server's audit log contains the phrase" in places(done)[""]
    assert left_of(bench, "zorblatt") == {"access_auditdetail.facts"}
    ok(post_forget(bench, phrase="zorblatt"))
    assert left_of(bench, "zorblatt") == set()


def test_a_request_to_another_store_is_left_to_that_store(bench, make_bench):
    StoreApi(bench.http, make_bench().name, "pv_unknown").get("/raw", path="zorblatt.md")
    assert ok(post_forget(bench, phrase="zorblatt"))["detail"] == NOTHING
    assert AuditDetail.objects.filter(facts__path="zorblatt.md").exists()


def test_a_revoked_token_loses_the_phrase_and_a_working_one_is_listed(bench):
    token = ok(bench.post("/tokens", name="helper", role="agent", prefix="users/zorblatt"))
    assert places(ok(post_forget(bench, phrase="zorblatt"))) == {
        "": "The name or the prefix of a token contains the phrase."
    }
    assert Token.objects.get(id=token["id"]).prefix == "users/zorblatt/"
    ok(bench.delete(f"/tokens/{token['id']}"))
    ok(post_forget(bench, phrase="zorblatt"))
    assert left_of(bench, "zorblatt") == set()


def test_keys_and_values_that_a_user_chose_lose_the_phrase(bench):
    task = bench.start(given={"zorblatt": "1", "ZORBLATT": "2", "status": "zorblatt", "mode": "a zorblatt"})
    ok(post_forget(bench, phrase="zorblatt"))
    given = Task.objects.get(id=task).given
    assert (given["status"], given["mode"]) == ("FORGOTTEN", "a FORGOTTEN")
    assert {given["FORGOTTEN"], given["FORGOTTEN-2"]} == {"1", "2"}


@pytest.mark.parametrize("word", ["prefix", "words", "active"])
def test_a_phrase_that_is_one_of_pastviews_own_words_breaks_no_record(bench, word):
    bench.put("a.md", f"tea {word}")
    task = bench.start()
    bench.found("tea", task=task, mode="words")
    ok(post_forget(bench, phrase=word))
    [step] = bench.all(f"/tasks/{task}/steps")
    assert [hit["path"] for hit in ok(bench.get(f"/tasks/{task}/steps/{step['id']}/rerun"))["now"]["items"]] == ["a.md"]


@pytest.mark.parametrize(
    ("text", "phrase", "encode"),
    [
        ("# 偏好\n用户{}，不喜欢咖啡。\n", "喜欢喝绿茶", lambda text: text.encode("gbk")),
        ("# Key\n用户 {}\n", "zq7hunter2", lambda text: text.encode("utf-16")),
        ("# Où\nla {} est là\n", "fenêtre", lambda text: unicodedata.normalize("NFD", text).encode()),
        ("# Log\n{}\n", "Zoë's key", lambda text: json.dumps(text, ensure_ascii=True).replace("\\n", "\n").encode()),
    ],
    ids=["GBK", "UTF-16", "NFD", "escaped"],
)
@pytest.mark.slow
def test_a_phrase_is_traced_reported_and_forgotten_however_it_is_stored(either_bench, text, phrase, encode):
    bench = either_bench
    bench.save("a.md", encode(text.format(phrase)))
    bench.save("notes.txt", encode(text.format(phrase)))
    version = bench.scan()
    assert [(item["path"], item["events"][0]["line"]) for item in bench.all("/phrase", q=phrase)] == [("a.md", 2)]
    assert [memory["path"] for memory in ok(bench.get("/report", q=phrase))["memories"]] == ["a.md"]

    assert list(places(ok(post_forget(bench, phrase=phrase)))) == ["notes.txt"]

    assert bench.read("a.md", version) == "forgotten"
    assert bench.raw("a.md") == bench.parsed("a.md").text == encode(text.format("FORGOTTEN"))
    assert bench.findings() == []


def test_a_phrase_is_forgotten_in_an_uncommon_encoding_that_the_store_lists(bench):
    ok(bench.post("/settings", encodings=["cp850", "utf-16", "iso-2022-jp"]))
    bench.save("a.md", "la fenêtre est là\n".encode("cp850"))
    ok(post_forget(bench, phrase="fenêtre"))
    assert bench.on_disk("a.md") == "la FORGOTTEN est là\n".encode("cp850")


@pytest.mark.parametrize(
    ("phrase", "data"), [("fenêtre", "la fene\u0302tre".encode()), ("绿茶", "用户喜欢喝绿茶。".encode("gbk"))]
)
def test_a_rollback_finds_the_revision_that_wrote_a_phrase(bench, phrase, data):
    bench.save("a.md", data)
    bench.scan()
    assert [item["path"] for item in ok(bench.get("/revisions/search", q=phrase))["items"]] == ["a.md"]


@pytest.mark.parametrize("later_text", ["key zq7hunter2\n", "key zq7hunter3\n"])
@pytest.mark.usefixtures("_no_wait_for_files")
def test_a_read_only_file_is_named_until_it_can_be_rewritten(bench, later_text):
    bench.put("a.md", "first zq7hunter2\n")
    bench.put("a.md", later_text)
    (bench.root / "a.md").chmod(0o444)
    named = {"a.md": "Pastview can't rewrite it now, and keeps trying: the file is read-only."}
    assert places(ok(post_forget(bench, phrase="zq7hunter2", dry_run=True))) == named

    done = ok(post_forget(bench, phrase="zq7hunter2"))

    assert (places(done), done["receipt"]["files_left"]) == (named, 1)
    assert places(ok(post_forget(bench, phrase="zq7hunter2", dry_run=True))) == named
    (bench.root / "a.md").chmod(0o644)
    bench.scan()
    assert b"hunter2" not in bench.on_disk("a.md")


@pytest.mark.usefixtures("_no_wait_for_files")
def test_a_read_only_file_of_a_whole_memory_is_named(bench):
    bench.put("a.md", "key zq7hunter2\n")
    (bench.root / "a.md").chmod(0o444)
    assert list(places(ok(post_forget(bench, paths=["a.md"], dry_run=True)))) == ["a.md"]
    assert list(places(ok(post_forget(bench, paths=["a.md"])))) == ["a.md"]


@pytest.mark.usefixtures("_no_wait_for_files")
def test_the_console_names_a_file_that_is_left_and_keeps_the_name_out_of_the_session(either_bench, owner):
    bench = either_bench
    bench.put("zq7.md", "key hunter2\n")
    (bench.root / "zq7.md").chmod(0o444)
    plan = plan_of(in_console(owner, bench, phrase="hunter2"))
    page = in_console(owner, bench, phrase="hunter2", plan=plan, name=bench.name, reason="asked", apply=1).text
    assert "It is forgotten, except in the places below." in page
    assert "zq7.md" in page
    assert "zq7" not in str(dict(owner.session))


def test_a_phrase_that_nothing_holds_gets_no_receipt(bench):
    head = bench.put("a.md", "4455-OTTER")
    (bench.root / ".git").mkdir()
    for answer in (
        ok(post_forget(bench, phrase="4455-OTER", dry_run=True)),
        ok(post_forget(bench, phrase="4455-OTER")),
    ):
        assert (answer["found"], answer["detail"], answer["receipt"]) == (False, NOTHING, None)
    assert (bench.all("/forget/receipts"), bench.all("/audit", action="memory.forget"), bench.head()) == ([], [], head)
    assert ok(post_forget(bench, phrase="4455-OTTER"))["found"]


def test_a_mistyped_phrase_beside_a_path_is_pointed_out(bench):
    bench.commit(put("a.md", "4455-OTTER"), put("b.md", "b"))
    done = ok(post_forget(bench, paths=["b.md"], phrase="4455-OTER"))
    assert (done["found"], done["detail"], done["receipt"]["memories"]) == (True, NOTHING, 1)


def test_the_console_offers_no_button_for_a_phrase_that_nothing_holds(bench, owner):
    bench.put("a.md", "4455-OTTER")
    assert "Forget it for good" in in_console(owner, bench, phrase="4455-OTTER").text
    preview = in_console(owner, bench, phrase="4455-OTER")
    assert NOTHING in preview.text
    assert "Forget it for good" not in preview.text
    confirmed = {
        "plan": ok(post_forget(bench, phrase="4455-OTER", dry_run=True))["plan"],
        "name": bench.name,
        "reason": "asked",
        "apply": 1,
    }
    assert "It is forgotten" not in in_console(owner, bench, phrase="4455-OTER", **confirmed).text


def test_a_phrase_of_one_letter_is_refused_in_either_normal_form(bench):
    assert refusal(post_forget(bench, phrase="e\u0301")) == (422, "invalid_input")
