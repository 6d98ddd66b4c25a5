"""A store's title, description and metadata, and archiving."""

import pytest

from memory.access.audit import Action
from memory.access.models import AuditEntry
from memory.core.errors import Archived
from memory.ledger.batch import commit_requested, write_batch
from memory.ledger.write.commit import CommitMetadata
from memory.ledger.write.requests import ChangeRequest
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.pages import inputs_of, shown, url


def test_an_archived_store_refuses_writes_on_every_way_in(bench, owner):
    first = bench.commit(put("a.md", "1"), put("gone.md", "1"))
    bench.put("a.md", "2")
    ok(bench.post("/settings", protected_paths=["rules/"]))
    branch, private = bench.branch(), bench.start(writes="private")
    ok(bench.approve(waiting := bench.as_role("agent").held(put("rules/a.md", "r"))))
    loaded_earlier, head = bench.store, bench.head()
    assert ok(bench.post("/archive", archived=True))["archived_at"] == ok(bench.get(""))["archived_at"] is not None

    for response in (
        bench.post("/batches", changes=[put("a.md", "3")]),
        bench.post("/batches", changes=[rename("a.md", "b.md")]),
        bench.post("/batches", changes=[put("rules/b.md", "r")]),
        bench.post("/batches", changes=[put("a.md", "3")], task=private),
        branch.post("/batches", changes=[put("a.md", "3")]),
        bench.post("/restores", data_version=first, reason="r"),
        bench.merge(waiting),
        bench.post("/details", title="t"),
    ):
        assert refusal(response) == (409, "archived")
    with pytest.raises(Archived):
        write_batch(loaded_earlier.main, [ChangeRequest("put", "a.md", b"3")], by=OPERATOR)
    form = inputs_of(owner.get(address := url(bench, "edit", path="a.md"))) | {"text": "3", "reason": "r"}
    assert "nothing was changed" in shown(owner.post(address, form), 409)
    # A release that migrates no record commits an empty batch.
    release = CommitMetadata(Action.RELEASE, OPERATOR.actor, OPERATOR.source)
    with pytest.raises(Archived):
        commit_requested(bench.store.main, {}, [], release, even_if_empty=True)
    assert (bench.head(), len(bench.all("/proposals"))) == (head, 1)

    bench.commit(delete("gone.md"))
    bench.save("disk.md", "from another program")
    bench.scan()
    assert bench.texts() == {"a.md": "2", "disk.md": "from another program"}
    ok(bench.post("/archive", archived=False))
    assert bench.put("a.md", "3") > head


def test_the_console_shows_the_details_and_lets_an_owner_archive_and_unarchive(bench, owner, log_in):
    ok(bench.post("/details", metadata={"items": "<b>ada</b>"}))
    form = {"act": "describe", "title": "Team notes", "description": "About tea"}
    page = owner.post(url(bench, "settings"), form, follow=True).text
    assert all(text in page for text in ("Team notes", "About tea", "&lt;b&gt;ada"))
    assert "up to 255" in shown(owner.post(url(bench, "settings"), form | {"title": "t" * 256}), 422)

    bench.put("a.md", "1")
    owner.post(url(bench, "maintenance"), {"act": "archive", "archived": "true"})
    offered = shown(owner.get(url(bench, "memory", path="a.md"))) + shown(owner.get(url(bench, "files")))
    assert [button for button in ("Edit", "Rename…", "Delete…", "New memory") if button in offered] == ["Delete…"]
    for_viewer = shown(log_in("viewer").get(url(bench, "files")))
    assert ("This store is archived" in for_viewer, "Unarchive" in for_viewer) == (True, False)
    assert all(text in shown(owner.get("/stores")) for text in ("Team notes", "Archived"))
    assert "is archived" not in shown(owner.post(url(bench, "maintenance"), {"act": "archive"}, follow=True))
    actions = AuditEntry.objects.filter(chain=bench.store.id).order_by("sequence").values_list("action", flat=True)
    assert list(actions)[-5:] == ["store.set", "store.set", "memory.write", "store.archive", "store.unarchive"]
