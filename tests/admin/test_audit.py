import csv
import hashlib
import io
import json

import pytest
from django.db import DatabaseError, connection

from memory.access import audit
from memory.access.models import AuditDetail, AuditEntry
from memory.text import versions
from tests.support.api import StoreApi, ok, put, refusal, rename
from tests.support.pages import link_to, shown, url


def test_every_change_has_an_audit_entry(make_bench):
    bench = make_bench({"old.md": "x"})
    first = bench.commit(put("a.md", "private words"), message="why")
    bench.save("a.md", "outside")
    bench.scan()
    bench.restore(first)
    ok(bench.post("/upgrade"))
    entries = bench.all("/audit", limit=2)[::-1]
    assert [entry["action"] for entry in entries] == [
        "store.add",
        "store.first_scan",
        "memory.write",
        "memory.outside_edit",
        "memory.restore",
        "memory.upgrade",
    ]
    assert [entry["data_version"] for entry in entries[1:]] == [b["data_version"] for b in bench.all("/batches")][::-1]
    assert [entries[2]["details"][key] for key in ("actor_name", "message")] == ["tester", "why"]
    assert "private" not in str(entries)
    assert AuditEntry.objects.get(chain=audit.SERVER_CHAIN).action == "token.create"


def test_the_audit_chain_is_append_only_and_survives_erased_details(bench):
    bench.put("a.md", "a")
    chain = bench.store.id
    with pytest.raises(DatabaseError, match="append-only"):
        AuditEntry.objects.update(action="forged")
    AuditDetail.objects.filter(entry__chain=chain, entry__sequence=3).delete()
    assert list(audit.breaks(chain)) == []
    AuditDetail.objects.filter(entry__chain=chain, entry__sequence=1).update(facts={})
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")
        AuditEntry.objects.filter(chain=chain, sequence=2).update(actor="user:9")
        cursor.execute("RESET session_replication_role")
    assert list(audit.breaks(chain)) == [
        "The details of audit entry 1 were altered.",
        "Audit entry 2 does not match its hash.",
    ]


def test_the_log_is_filtered_by_actor_action_path_and_time(bench):
    bench.put("users/a.md", "x")
    bench.as_role("agent").commit(rename("users/a.md", "b.md"))
    bench.put("c.md", "x")
    last, moved, first = bench.all("/audit", action="memory")

    def found(**query):
        return bench.all("/audit", limit=1, **query)

    assert found(actor="agent") == found(actor=moved["actor"]) == found(path="b") == [moved]
    assert found(path="users/") == [moved, first]
    assert found(since=moved["at"], until=last["at"], action="memory.write")[0] == moved
    assert found(path="users/", actor="tester") == [first]
    assert found(path="%") == found(until="2000-01-01") == []
    assert (
        refusal(bench.get("/audit", action="mem"))
        == refusal(bench.get("/audit", since="soon"))
        == (422, "invalid_input")
    )


def test_json_lines_let_anyone_compute_the_chain_again(bench):
    def digest(value):
        return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

    bench.commit(put("记忆.md", "private words"), message="为什么\u2028")
    exported, previous = bench.get("/audit/export").content, ""
    for entry in map(json.loads, exported.splitlines()):
        assert digest([entry["salt"], entry["details"]]) == entry["detail_digest"]
        keys = ["chain", "sequence", "at", "action", "actor", "source", "data_version", "detail_digest"]
        previous = digest([previous, *(entry[key] for key in keys)])
        assert previous == entry["hash"]
    assert (previous, entry["action"]) == (ok(bench.get("/audit/head"))["hash"], "audit.export")
    assert b"private" not in exported


def test_csv_stays_text_in_a_spreadsheet(bench):
    bench.commit(put("=1+1.md", "x"), message=' @SUM(A1)\n"记忆", too')
    content = bench.get("/audit/export", format="csv", action="memory").content
    [row] = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert content.startswith(b"\xef\xbb\xbf")
    assert (row["paths"], row["message"], row["actor_name"]) == ("'=1+1.md", '\' @SUM(A1)\n"记忆", too', "tester")


def test_an_exported_head_exposes_a_log_that_was_cut_short_or_rewritten(bench, make_bench):
    bench.put("a.md", "x")
    head = ok(bench.get("/audit/head"))
    bench.put("a.md", "y")
    assert (
        ok(bench.post("/audit/check", **head))
        == ok(bench.server.post("/audit/check", **head))
        == {"sound": True, "faults": []}
    )
    assert refusal(make_bench().post("/audit/check", **head)) == (422, "invalid_input")
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")
        dropped = "SELECT id FROM access_auditentry WHERE chain = %(chain)s AND sequence >= %(sequence)s"
        cursor.execute(f"DELETE FROM access_auditdetail WHERE entry_id IN ({dropped})", head)
        cursor.execute(f"DELETE FROM access_auditentry WHERE id IN ({dropped})", head)
        cursor.execute("RESET session_replication_role")
    assert "cut short" in ok(bench.post("/audit/check", **head))["faults"][0]
    bench.put("a.md", "z")
    assert list(audit.breaks(head["chain"])) == []
    assert "rewritten" in ok(bench.post("/audit/check", **head))["faults"][0]


def test_refusals_are_recorded_once_a_minute_and_quote_no_query(bench):
    viewer, confined = bench.as_role("viewer"), bench.as_role("agent", prefix="d")
    revoked = ok(bench.post("/tokens", name="retired", role="agent"))
    ok(bench.delete(f"/tokens/{revoked['id']}"))
    for number in range(3):
        viewer.post("/batches", changes=[put("a.md", "private words")])
        confined.get("/phrase", q="private words", path="b.md")
        StoreApi(bench.http, bench.name, revoked["token"]).get("/status")
        StoreApi(bench.http, f"store{number}", f"pv_guess{number}").get("/status")
    refusals = [entry["details"] for entry in bench.server.all("/audit", action="access.refused")]
    assert [(facts["actor_name"], facts["reason"]) for facts in refusals] == [
        ("outside", "The token is not known."),
        ("retired", "The token was revoked."),
        ("agent", "b.md is outside the folders that you may read: d/"),
        ("viewer", "The viewer role may not write memories."),
    ]
    assert len(bench.all("/audit", action="access.refused")) == 3
    assert not any(word in str(refusals) for word in ("private", "pv_"))


def test_a_refused_write_is_found_by_its_path_and_any_offset_filters(bench):
    assert bench.as_role("agent", prefix="pub").post("/batches", changes=[put("priv/a.md", "x")]).status_code == 403
    [entry] = bench.all("/audit", path="priv/a.md", since="2020-01-01T00:00:00+23:00")
    assert entry["action"] == "access.refused"


def test_an_export_from_a_past_view_says_that_later_entries_are_left_out(bench, owner):
    bench.put("early.md", "x")
    then = versions.now()
    bench.put("late.md", "x")
    past = owner.get(url(bench, "audit", data_version=then))
    assert "are left out, here and in the export" in shown(past)
    export = owner.get(link_to(past, "Export CSV"))
    assert f"-audit-as-of-{then}.csv" in export["Content-Disposition"]
    assert b"late.md" not in export.getvalue()
    whole = owner.get(link_to(owner.get(link_to(past, "Show the whole log")), "Export CSV"))
    assert "-audit.csv" in whole["Content-Disposition"]
    assert b"late.md" in whole.getvalue()
