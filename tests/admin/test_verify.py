"""Stores that are broken on purpose."""

import shutil

import pytest
from django.db import connection

from memory.ledger.models import Batch, Branch, Payload, Revision, TrackedFile
from memory.ledger.read.content import SEGMENT_LENGTH
from memory.text.encoding import sha256
from tests.support.api import delete, ok, put, rename
from tests.support.files import tree


@pytest.fixture
def story(make_bench):
    def make(mode="inline", versions=SEGMENT_LENGTH + 4):
        bench = make_bench({"legacy.md": "x"}, mode=mode)
        bench.commit(put("b.md", "b"), put("c.md", "c"))
        bench.commit(rename("b.md", "moved.md"), delete("c.md"))
        texts = {bench.put("a.md", text): text for text in (f"The limit is {n} USD." for n in range(versions))}
        assert bench.findings(deep=False) == bench.findings() == []
        return bench, texts

    return make


def payload(version):
    return Payload.objects.filter(revision__data_version=version)


def as_the_superuser(statement):
    with connection.cursor() as cursor:
        cursor.execute(f"SET session_replication_role = replica; {statement}; RESET session_replication_role")


PAYLOAD_DAMAGE = {
    "the head's text": (lambda made: payload(made[-1]).update(full_text=b"garbage"), False),
    "a kept full text": (lambda made: payload(made[SEGMENT_LENGTH - 1]).update(full_text=b"garbage"), True),
    "a diff": (lambda made: payload(made[3]).update(reverse_diff=b"@@ -1 +1 @@\n-T\n+X\n"), True),
    "a diff between segments": (lambda made: payload(made[SEGMENT_LENGTH]).update(reverse_diff=b"\xff"), True),
    "a lost payload": (lambda made: payload(made[5]).delete(), False),
}


@pytest.mark.parametrize("damage", PAYLOAD_DAMAGE)
@pytest.mark.slow
def test_damaged_texts_are_named_and_mended_only_on_request(story, damage):
    bench, texts = story()
    harm, needs_deep = PAYLOAD_DAMAGE[damage]
    harm(list(texts))
    found = bench.findings()
    assert ("text", "a.md") in [finding[:2] for finding in found]
    assert bool(bench.findings(deep=False)) != needs_deep
    assert all(bench.read("a.md", version) in (text, "damaged") for version, text in texts.items())
    assert bench.findings() == found
    report = ok(bench.post("/verify", deep=True, repair=True))
    assert (report["sound"], len(report["repaired"]), bench.all("/audit")[0]["action"]) == (
        True,
        len(found),
        "store.repair",
    )
    texts |= {bench.put("a.md", f"later {number}"): f"later {number}" for number in range(SEGMENT_LENGTH)}
    assert ({version: bench.read("a.md", version) for version in texts}, bench.findings()) == (texts, [])


def test_what_has_no_second_copy_stays_an_error_and_the_rest_is_mended(story):
    bench, texts = story("observe", versions=4)
    made = list(texts)
    payload(made[1]).update(reverse_diff=b"garbage")
    payload(made[3]).update(full_text=b"garbage")
    bench.save("moved.md", "recorded all the same")
    bench.findings(repair=True)
    assert [bench.read("a.md", version) for version in made] == ["damaged", *list(texts.values())[1:]]
    assert [finding[:2] for finding in bench.findings()] == [("text", "a.md")]
    assert bench.read("moved.md") == "recorded all the same"


@pytest.mark.parametrize("writer", ["outside", "api", "removed, then api"])
def test_a_head_that_is_lost_for_good_blocks_neither_writes_nor_a_switch(story, writer):
    bench, texts = story("observe", versions=1)
    payload(max(texts)).update(full_text=b"garbage")
    ok(bench.post("/mode", mode="inline"))
    assert (bench.store.switching, "damaged" in bench.problems()["a.md"]) == (False, True)
    (bench.root / "a.md").unlink() if "removed" in writer else bench.save("a.md", "overwritten")
    if "api" in writer:
        bench.put("a.md", "overwritten")
    bench.scan()
    assert (bench.past_texts("a.md"), bench.problems()) == (["damaged", "overwritten"], {})
    assert bench.parsed("a.md").block.truncated


def test_a_write_takes_a_damaged_head_from_the_file(story):
    bench, texts = story(versions=3)
    payload(max(texts)).update(full_text=b"garbage")
    bench.append("a.md", "more")
    bench.scan()
    assert (bench.past_texts("a.md")[:3], bench.findings()) == (list(texts.values()), [])


LEDGER_DAMAGE = {
    "does not end where": lambda made: Revision.objects.filter(data_version=made[1]).delete(),
    "updates a revision that is missing": lambda made: Revision.objects.filter(data_version=made[0]).delete(),
    "does not follow its parent": lambda made: Batch.objects.filter(data_version=made[1]).delete(),
    "is not the newest batch": lambda made: Branch.objects.update(head=made[1]),
    "two memories have": lambda made: Revision.objects.filter(data_version=made[1]).update(path="moved.md"),
    "gives up its path": lambda made: Revision.objects.filter(data_version=made[1]).update(path_until=made[1]),
    "actor, source or message": lambda made: Batch.objects.filter(data_version=made[1]).update(actor="someone else"),
    "not what the audit log recorded": lambda made: (
        Revision.objects.filter(data_version=made[0]).update(sha256=sha256(b"forged")),
        payload(made[0]).update(full_text=b"forged"),
    ),
    "has no audit entry": lambda made: as_the_superuser(
        f"DELETE FROM access_auditentry WHERE data_version = {made[-1]}"
    ),
    "are missing": lambda made: as_the_superuser(f"DELETE FROM access_auditentry WHERE data_version = {made[1]}"),
    "does not match its hash": lambda made: as_the_superuser("UPDATE access_auditentry SET actor = 'user:9'"),
}


@pytest.mark.parametrize("named", LEDGER_DAMAGE)
@pytest.mark.slow
def test_damage_to_the_chains_is_named_and_never_papered_over(story, named):
    bench, texts = story(versions=3)
    LEDGER_DAMAGE[named](list(texts))
    assert any(named in detail for *_, detail in bench.findings(repair=True))


FILE_DAMAGE = {
    "has changed": lambda bench: bench.save("a.md", bench.on_disk("a.md").replace(b"@@", b"##")),
    "is missing": lambda bench: (bench.root / "a.md").unlink(),
    "is new": lambda bench: bench.save("new.md", "x"),
    "has no file": lambda bench: ((bench.root / "a.md").unlink(), TrackedFile.objects.filter(path="a.md").delete()),
    "is pending": lambda bench: TrackedFile.objects.filter(path="a.md").update(pending=True),
    "not the head's": lambda bench: (
        bench.save("a.md", "other"),
        TrackedFile.objects.filter(path="a.md").update(sha256=sha256(b"other")),
    ),
    "temporary file": lambda bench: bench.save(".pastview-0123.new", "half"),
}


@pytest.mark.parametrize("named", FILE_DAMAGE)
@pytest.mark.slow
def test_files_that_differ_from_the_ledger_are_named_and_mended_only_on_request(story, named):
    bench, _ = story(versions=3)
    FILE_DAMAGE[named](bench)
    before = bench.head(), tree(bench.root)
    [(_, _, detail)] = bench.findings()
    assert named in detail
    assert (bench.head(), tree(bench.root)) == before
    assert bench.findings(repair=True) == []
    assert bench.texts() == bench.live_texts_on_disk()


def test_a_displaced_file_of_unknown_origin_is_never_removed(bench):
    bench.save(".pastview-0123.old", "someone's text")
    assert [finding[0] for finding in bench.findings(repair=True)] == ["temporary"]


def test_a_missing_root_is_named_and_a_repair_records_no_deletes(story):
    bench, texts = story(versions=1)
    shutil.rmtree(bench.root)
    assert ([finding[0] for finding in bench.findings(repair=True)], bench.head()) == (["root"], max(texts))
