import random

import pytest

from memory.core.errors import Pruned
from memory.ledger.models import Erasure, Mode, Revision
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.scan import drain
from memory.operations.base import execute
from memory.operations.prune import erase
from memory.search.index import labels
from memory.search.models import Passage
from memory.stores.modes import SwitchMode
from memory.text import versions
from memory.text.format.file_history import read_file_at
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.pages import shown, url

HOUR = 3_600_000


def prune(bench, **rules):
    return ok(bench.post("/prune", reason="retention", **rules))


def reads(bench, made):
    return [bench.read("a.md", version) for version in made]


def test_pruning_by_count_after_a_preview(either_bench):
    bench = either_bench
    made = [bench.put("a.md", text) for text in ("zebra", "horse", "mouse", "tiger")]
    assert bench.found("zebra", made[0]) == ["a.md"]
    preview = prune(bench, keep=2, dry_run=True)
    assert (preview["revisions"], reads(bench, made)[0]) == (2, "zebra")
    assert refusal(bench.post("/prune", keep=2, reason="r", expected_head=made[0])) == (409, "stale_head")
    assert prune(bench, keep=2, expected_head=preview["data_version"]) == preview
    assert reads(bench, made) == ["pruned", "pruned", "mouse", "tiger"]
    for route, query in [("/raw", {"path": "a.md"}), ("/export", {})]:
        assert refusal(bench.get(route, data_version=made[1], **query)) == (410, "pruned")
    assert refusal(bench.post("/restores", data_version=made[1], reason="r", paths=["a.md"])) == (410, "pruned")
    assert bench.restore(made[1])["changes"] == []
    searched = ok(bench.get("/search", q="zebra", data_version=made[0]))
    assert (searched["items"], searched["approximate"]) == ([], True)
    assert set(Passage.objects.values_list("text", flat=True)) == {"mouse", "tiger", f"{labels.MARK}a.md\n"}
    assert (len(bench.history("a.md")), bench.head(), bench.findings()) == (4, made[-1], [])
    assert "memory.prune" in [entry["action"] for entry in bench.all("/audit")]
    assert b"horse" not in bench.on_disk("a.md")
    if bench.store.inline:
        assert read_file_at(bench.parsed("a.md"), made[2]) == b"mouse"
        with pytest.raises(Pruned):
            read_file_at(bench.parsed("a.md"), made[1])


def test_a_memory_that_moves_before_it_is_locked_loses_its_pruned_history(bench, monkeypatch):
    def move_and_lock(ref, paths):
        if "a.md" in paths and "b.md" not in paths:
            bench.commit(rename("a.md", "b.md"))
            assert not drain(bench.store, 10)
        return lock_and_sync(ref, paths)

    for text in ("zebra", "mouse"):
        bench.put("a.md", text)
    assert b"zebra" in bench.on_disk("a.md")
    monkeypatch.setattr("memory.ledger.worktree.swaps.GRACE_MS", 0)
    monkeypatch.setattr("memory.ledger.worktree.swaps.GRACE_WITHOUT_LEASES_MS", 0)
    monkeypatch.setattr("memory.operations.prune.lock_and_sync", move_and_lock)
    assert prune(bench, keep=1)["revisions"] == 1
    assert b"zebra" not in bench.on_disk("b.md")


@pytest.fixture
def days(bench, monkeypatch):
    """Two versions a day for four days, with the clock left just after the last."""
    midnight = (versions.now() // (24 * HOUR) + 1) * 24 * HOUR
    made = []
    for index, hour in enumerate([1, 2, 25, 26, 49, 50, 73, 74]):
        monkeypatch.setattr(versions, "now", lambda hour=hour: midnight + hour * HOUR)
        made.append(bench.put("a.md", str(index)))
    return made


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({"older_than_days": 1}, "567"),
        ({"thin": "day"}, "1357"),
        ({"thin": "day", "older_than_days": 2}, "134567"),
        ({"keep": 5, "older_than_days": 0}, "34567"),
    ],
    ids=str,
)
@pytest.mark.slow
def test_pruning_by_age_and_thinning(bench, days, rules, kept):
    prune(bench, **rules)
    assert reads(bench, days) == [str(index) if str(index) in kept else "pruned" for index in range(8)]
    assert bench.findings() == []


def test_what_something_refers_to_is_spared(bench):
    long = "A fact worth keeping.\n" * 20
    first = bench.commit(put("a.md", long), put("deleted.md", "last live"), put("lagging.md", "on disk"))
    bench.commit(put("a.md", "lost"), delete("deleted.md"))
    bench.put("a.md", "later")
    (bench.root / "lagging.md").chmod(0o444)
    bench.put("lagging.md", "pending")
    assert [prune(bench, keep=1)[key] for key in ("revisions", "spared")] == [0, 3]
    ok(bench.post(f"/alerts/{bench.alerts()[0]['id']}/dismiss"))
    assert prune(bench, keep=1)["revisions"] == 2
    assert bench.texts(first) == {"a.md": "pruned", "deleted.md": "last live", "lagging.md": "on disk"}


@pytest.mark.slow
def test_survivors_read_exactly_whatever_is_erased_around_them(make_bench):
    bench, chance, texts = make_bench(mode="observe"), random.Random(1), {}
    for _ in range(3):
        texts |= {bench.put("a.md", text): text for text in (f"text {chance.random()}" for _ in range(20))}
        doomed = chance.sample([version for version in list(texts)[:-1] if texts[version] != "pruned"], 8)
        erase(
            bench.store.main,
            set(Revision.objects.filter(data_version__in=doomed).values_list("id", flat=True)),
            Erasure.PRUNED,
        )
        texts |= dict.fromkeys(doomed, "pruned")
        assert (reads(bench, texts), bench.findings()) == (list(texts.values()), [])


def test_a_file_that_was_never_edited_reads_after_a_switch_of_mode_and_a_prune(make_bench):
    bench = make_bench({"a.md": "---\nkind: note\n---\nzebra"})
    first = bench.head()
    execute(SwitchMode(bench.store, Mode.OBSERVE), by=OPERATOR)
    assert prune(bench, keep=1)["revisions"] == 0
    assert bench.read("a.md", first, include_legacy=True).endswith("zebra")


def test_a_text_that_another_version_keeps_is_not_pruned(either_bench):
    bench = either_bench
    made = [bench.put("old.md", "zebra"), bench.commit(rename("old.md", "a.md"))]
    made += [bench.put("a.md", text) for text in ("horse", "mouse", "horse", "zebra")]
    assert prune(bench, keep=1)["revisions"] == 3
    assert bench.read("old.md", made[0]) == "zebra"
    assert reads(bench, made[1:]) == ["zebra", "pruned", "pruned", "pruned", "zebra"]
    assert bench.found("zebra", made[0], exact=True, mode="words") == ["old.md"]
    assert bench.get("/export", data_version=made[0]).status_code == 200
    assert bench.findings() == []


def test_a_text_is_kept_for_another_line_and_goes_with_the_last_version_that_has_it(bench):
    first = bench.put("a.md", "zebra")
    bench.put("a.md", "horse")
    branch = bench.branch()
    branch.put("a.md", "zebra")
    prune(bench, keep=1)
    assert bench.read("a.md", first) == "zebra"
    branch.put("a.md", "mouse")
    prune(bench, keep=1)
    assert bench.read("a.md", first) == "pruned"


def test_the_console_offers_nothing_that_needs_a_pruned_text(bench, owner):
    made = [bench.put("a.md", text) for text in ("one", "two", "three", "four")]
    prune(bench, keep=2)
    offered = ["Restore to just" in shown(owner.get(url(bench, "writings", q=word))) for word in ("three", "four")]
    assert offered == [False, True]
    history = owner.get(url(bench, "history", path="a.md")).text
    assert [f"to={version}" in history for version in made] == [False, False, True, False]
    assert "Restore this version" not in shown(owner.get(url(bench, "history", path="a.md", data_version=made[0])))
    assert ["Revert…" in shown(owner.get(url(bench, f"changes/{version}"))) for version in made[1:]] == [
        False,
        False,
        True,
    ]
    assert ["Export ZIP" in shown(owner.get(url(bench, "files", data_version=v))) for v in made[1:3]] == [
        False,
        True,
    ]


def test_a_prune_needs_a_rule_and_a_reason(bench):
    assert refusal(bench.post("/prune", reason="r")) == refusal(bench.post("/prune", keep=1)) == (422, "invalid_input")
