"""Creating, changing and deleting stores through Anthropic's SDK."""

from pathlib import Path

from memory.ledger.models import Store
from memory.ledger.stores import get_store
from tests.support.api import StoreApi, ok
from tests.support.memory_stores import CONFLICT, INVALID, NOT_FOUND, MemoryStore, failure, refused, sdk, sha


def test_a_store_from_creation_to_deletion(bench):
    stores = sdk(bench)
    created = stores.create(name="My Store", description="Tea", metadata={"user": "ada", "team": "a"})
    assert (created.name, created.pastview_name, created.archived_at) == ("My Store", "My-Store", None)
    assert (created.updated_at, stores.retrieve(created.id)) == (created.created_at, created)
    assert stores.update(created.id, name="My Store", metadata={"user": "ada"}) == created

    changed = stores.update(created.id, name="茶", description="", metadata={"team": None, "plan": ""})
    assert (changed.name, changed.description, changed.metadata) == ("茶", "", {"user": "ada", "plan": ""})
    assert (changed.pastview_name, changed.updated_at > created.updated_at) == ("My-Store", True)

    store = MemoryStore(bench, created.id)
    texts = {"/notes.txt": "a\r\nb", "/preferences": "", "/node_modules/茶.json": "\0\ufeff🍵"}
    memories = [store.create(path, text) for path, text in texts.items()]
    assert (store.texts(), stores.retrieve(created.id)) == (texts, changed)
    assert [memory.content_sha256 for memory in memories] == list(map(sha, texts.values()))
    root = Path(get_store("My-Store").root)
    assert (root / "notes.txt").read_bytes() == b"a\r\nb"

    archived = stores.archive(created.id)
    assert (archived.archived_at, stores.archive(created.id)) == (archived.updated_at, archived)
    assert [each.name for each in stores.list()] == [bench.name]
    assert [each.name for each in stores.list(include_archived=True)] == ["茶", bench.name]
    assert refused(stores.update, created.id, name="x") == refused(store.create, "/new", "x") == INVALID
    assert refused(store.update, memories[0].id, content="x") == INVALID
    store.delete(memories[0].id)
    assert store.redact(memories[0].memory_version_id).redacted_at

    assert stores.delete(created.id).id == created.id
    assert (refused(stores.retrieve, created.id), root.exists()) == (NOT_FOUND, False)


def test_names_need_not_be_unique_or_fit_for_an_address(bench):
    stores, names = sdk(bench), ["notes", "notes", "../../x", "…", "n" * 255]
    created = [stores.create(name=name) for name in names]
    assert [each.pastview_name for each in created] == ["notes", "notes-2", "x", "store", "n" * 90]
    assert [each.name for each in stores.list(limit=2)] == [*reversed(names), bench.name]
    period = {"created_at_gte": created[1].created_at, "created_at_lte": created[2].created_at}
    assert list(stores.list(**period)) == [created[2], created[1]]


def test_bad_details_create_no_store(bench):
    stores = sdk(bench)
    for bad in (
        *({"name": name} for name in ("", "n" * 256, "a\nb", "a\0", 5)),
        *({"description": text} for text in ("d" * 1025, "\0")),
        *({"metadata": pairs} for pairs in ({"": "v"}, {"k" * 65: "v"}, {"k": "v" * 513}, {"k": 1}, {"\0": ""})),
        {"metadata": {str(number): "" for number in range(17)}},
    ):
        assert refused(stores.create, **{"name": "n"} | bad) == INVALID, bad
    assert Store.objects.count() == 1


def test_a_store_with_its_own_directory_or_a_hold_is_not_deleted(bench, store):
    assert "pastview store remove" in failure(store.stores.delete, store.id).api_message
    kept = store.stores.create(name="kept")
    ok(StoreApi(bench.http, "kept", bench.token).post("/holds", prefix="", reason="r"))
    assert refused(store.stores.delete, kept.id) == CONFLICT
