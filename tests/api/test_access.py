from datetime import timedelta

import pytest
from django.db import DatabaseError, connection
from django.utils import timezone

from console.api.root import api
from memory.access import audit
from memory.access.models import AuditDetail, AuditEntry, Token
from memory.access.tokens import revoke_token
from tests.support.api import StoreApi, ok, put, refusal, rename
from tests.support.bench import OPERATOR

EVERYONE = {"viewer", "agent", "reviewer", "owner"}


def calls(version):
    """For each route: how to call it, and who may."""
    return {
        ("get", "/status"): ({}, EVERYONE),
        ("get", "/memories"): ({}, EVERYONE),
        ("get", "/memory"): ({"path": "a.md"}, EVERYONE),
        ("get", "/raw"): ({"path": "a.md"}, EVERYONE),
        ("get", "/history"): ({"path": "a.md"}, EVERYONE),
        ("get", "/diff"): ({"path": "a.md", "old": 1, "new": version}, EVERYONE),
        ("get", "/search"): ({"q": "a"}, EVERYONE),
        ("post", "/search/settings"): ({"history_vectors": True}, {"owner"}),
        ("get", "/batches"): ({}, EVERYONE),
        ("get", "/batches/{version}"): ({}, EVERYONE),
        ("post", "/batches"): ({"changes": []}, {"agent", "owner"}),
        ("post", "/scan"): ({}, {"agent", "owner"}),
        ("post", "/restores"): ({"data_version": version, "dry_run": True}, {"owner"}),
        ("post", "/upgrade"): ({"dry_run": True}, {"owner"}),
        ("get", "/audit"): ({}, {"owner"}),
        ("get", "/export"): ({}, EVERYONE),
        ("get", "/reach"): ({}, EVERYONE),
        ("get", "/alerts"): ({}, EVERYONE),
        ("post", "/alerts/{alert_id}/restore"): ({"dry_run": True}, {"owner"}),
        ("post", "/alerts/{alert_id}/dismiss"): ({}, {"owner"}),
        ("post", "/mode"): ({"mode": "observe", "dry_run": True}, {"owner"}),
        ("post", "/directory"): ({"action": "rewrite", "dry_run": True}, {"owner"}),
        ("post", "/verify"): ({}, {"owner"}),
        ("post", "/prune"): ({"keep": 1, "dry_run": True}, {"owner"}),
    }


def test_every_route_as_every_role_as_another_store_and_as_nobody(bench, make_bench):
    bench.put("a.md", "a long text " * 50)
    version = bench.put("a.md", "a")
    [alert] = bench.alerts()
    documented = api.get_openapi_schema(path_prefix="/")["paths"]
    routes = {(method, path.removeprefix("/stores/{store}")) for path in documented for method in documented[path]}
    assert routes - {("get", "/stores")} == set(calls(version))
    clients = {role: bench.as_role(role) for role in EVERYONE}
    clients["other store"] = bench.as_role("owner", store_id=make_bench().store.id)
    clients["nobody"] = StoreApi(bench.http, bench.name, "pv_wrong")
    for (method, route), (arguments, allowed) in calls(version).items():
        for who, client in clients.items():
            status = getattr(client, method)(
                route.format(version=version, alert_id=alert["id"]), **arguments
            ).status_code
            assert status == (200 if who in allowed else 401 if who == "nobody" else 403), (route, who)
    assert refusal(bench.http.get(f"{bench.base}/status")) == (401, "unauthenticated")
    assert refusal(bench.http.get("/api/v1/")) == refusal(bench.get("/nothing")) == (404, "not_found")
    listed = ok(bench.http.get("/api/v1/stores", headers=clients["other store"].headers))["items"]
    assert len(listed) == 1
    assert listed[0]["name"] != bench.name


def test_tokens_are_hashed_and_can_expire_or_be_revoked(bench):
    assert bench.headers["Authorization"].split()[1] not in str(list(Token.objects.values()))
    assert refusal(bench.as_role("viewer", expires_at=timezone.now() - timedelta(seconds=1)).get("/status"))[0] == 401
    revoke_token(Token.objects.get(name="tester").id, by=OPERATOR)
    assert refusal(bench.get("/status"))[0] == 401


def test_a_prefix_confines_lists_counts_search_history_and_writes(bench):
    start = bench.commit(put("users/al/a.md", "zebra"), put("users/alice/hidden.md", "hidden zebra"))
    bench.commit(put("users/alice/broken.md", "<!-- MEMORY_FIELDS\n{\n-->"), message="hidden")
    moved = bench.commit(rename("users/alice/hidden.md", "users/al/b.md"))
    bench.put("users/al/b.md", "public")
    confined = bench.as_role("owner", prefix="users/al")
    assert list(confined.listing(start)) == confined.found("zebra", start) == ["users/al/a.md"]
    assert (confined.status()["memories"], confined.problems()) == (2, {})
    seen = [confined.history("users/al/b.md"), confined.all("/batches"), confined.all(f"/batches/{moved}")]
    seen += [confined.all(f"/batches/{start}"), confined.restore(start), confined.listing(prefix="users/alice")]
    assert "hidden" not in str(seen)
    assert confined.get("/diff", path="users/al/b.md", old=start, new=moved).status_code == 404
    for response in [
        confined.get("/memory", path="users/alice/broken.md"),
        confined.post("/batches", changes=[rename("users/al/a.md", "out.md")]),
        confined.post("/restores", data_version=start, reason="r", prefix="users/alice/"),
        confined.get("/audit"),
        confined.post("/verify"),
        confined.post("/prune", keep=1, dry_run=True),
        confined.post("/mode", mode="observe"),
        confined.post("/directory", action="rewrite"),
    ]:
        assert refusal(response) == (403, "forbidden")
    assert bench.read("users/alice/broken.md") != "deleted"


def test_scores_and_carried_history_tell_nothing_of_what_is_outside_the_prefix(bench):
    bench.commit(put("pub/a.md", "zebra"), put("sec/z.md", "horse"), put("sec/u.md", "old secret"))
    confined = bench.as_role("viewer", prefix="pub")
    [before] = confined.all("/search", q="zebra")
    bench.put("sec/z.md", "zebra")
    assert confined.all("/search", q="zebra") == [before]
    bench.put("sec/u.md", "public")
    (bench.root / "sec/u.md").replace(bench.root / "pub/a.md")
    bench.scan()
    assert [item["carried"] for item in confined.history("pub/a.md")] == [False, False]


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
