from datetime import timedelta

from django.utils import timezone

from memory.access.models import Token
from memory.access.tokens import revoke_token
from tests.support.api import put, refusal, rename
from tests.support.bench import OPERATOR


def test_a_token_lists_only_its_store_and_unknown_routes_are_errors(bench, make_bench):
    other = make_bench()
    assert refusal(bench.http.get(f"{bench.base}/status")) == (401, "unauthenticated")
    assert refusal(bench.http.get("/api/v1/")) == refusal(bench.get("/nothing")) == (404, "not_found")
    assert [s["name"] for s in bench.as_role("owner", store_id=other.store.id).server.all("/stores")] == [other.name]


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
