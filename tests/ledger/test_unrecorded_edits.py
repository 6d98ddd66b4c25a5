"""A protected path that comes to hold something which Pastview can't record."""

import os

import pytest

from memory.core.limits import LIMITS
from memory.webhooks.delivery import deliver_due
from tests.support.api import ok, put, refusal

RULE = "---\nkind: rule\n---\nNever on Friday.\n"


def link(bench, path, elsewhere):
    (elsewhere / "target.md").write_text("Any day.")
    (bench.root / path).unlink(missing_ok=True)
    (bench.root / path).symlink_to(elsewhere / "target.md")


def grow(bench, path, elsewhere):
    bench.save(path, b"x" * (LIMITS.text_bytes + 1))


def pipe(bench, path, elsewhere):
    (bench.root / path).unlink()
    os.mkfifo(bench.root / path)


def newer_format(bench, path, elsewhere):
    bench.save(path, 'Any day.\n\n<!-- VERSION_HISTORY\n{"pastview_format": 99, "versions": []}\n-->\n')


def link_folder(bench, path, elsewhere):
    (bench.root / "rules").rename(elsewhere / "rules")
    (bench.root / "rules").symlink_to(elsewhere / "rules")


def nest_repository(bench, path, elsewhere):
    (bench.root / "rules/.git").mkdir()


def reported(bench):
    return [(alert["kind"], alert["paths"]) for alert in bench.alerts()]


@pytest.fixture
def guarded(either_bench):
    either_bench.commit(put("rules/a.md", "draft"), put("free.md", "free"))
    either_bench.put("rules/a.md", RULE)
    ok(either_bench.post("/settings", protected_paths=["rules/"]))
    return either_bench


@pytest.mark.parametrize("hide", [link, grow, pipe, newer_format, link_folder, nest_repository])
@pytest.mark.slow
def test_it_raises_one_alert(guarded, tmp_path, hide):
    hide(guarded, "rules/a.md", tmp_path)
    guarded.scan()
    guarded.scan()
    assert reported(guarded) == [("protected_edit", ["rules/a.md"])]


def test_protection_by_type_counts(bench, tmp_path):
    bench.commit(put("a.md", RULE), put("free.md", "free"))
    ok(bench.post("/settings", protected_types=["rule"]))
    for path in ("a.md", "free.md"):
        link(bench, path, tmp_path)
    bench.scan()
    assert reported(bench) == [("protected_edit", ["a.md"])]


def test_a_new_protected_path_counts_and_only_those_who_reach_it_see_it(guarded, tmp_path):
    link(guarded, "rules/new.md", tmp_path)
    guarded.scan()
    assert reported(guarded.as_role("viewer", prefix="rules")) == [("protected_edit", ["rules/new.md"])]
    assert reported(guarded.as_role("viewer", prefix="other")) == []


def test_a_dismissed_alert_is_not_raised_again(guarded, tmp_path):
    link(guarded, "rules/a.md", tmp_path)
    guarded.scan()
    ok(guarded.post(f"/alerts/{guarded.alerts()[0]['id']}/dismiss"))
    guarded.scan()
    assert reported(guarded) == []


def test_the_alert_closes_when_the_file_is_back(guarded, tmp_path):
    original = guarded.on_disk("rules/a.md")
    grow(guarded, "rules/a.md", tmp_path)
    guarded.scan()
    guarded.save("rules/a.md", original)
    guarded.scan()
    assert (reported(guarded), len(guarded.alerts(closed=True))) == ([], 1)


def test_once_the_link_is_removed_the_next_alert_restores_the_memory(guarded, tmp_path):
    link(guarded, "rules/a.md", tmp_path)
    guarded.scan()
    [alert] = guarded.alerts()
    assert not alert["restorable"]
    assert refusal(guarded.post(f"/alerts/{alert['id']}/restore", reason="undo")) == (409, "conflict")
    (guarded.root / "rules/a.md").unlink()
    guarded.scan()
    [alert] = guarded.alerts()
    ok(guarded.post(f"/alerts/{alert['id']}/restore", reason="undo"))
    assert guarded.live_texts_on_disk()["rules/a.md"] == RULE


def test_a_webhook_names_the_path(guarded, receiver, tmp_path):
    secret = ok(guarded.post("/webhooks", url=receiver.url, topics=["alerts"]))["secret"]
    link(guarded, "rules/new.md", tmp_path)
    guarded.scan()
    deliver_due()
    assert [event["data"]["paths"] for event in receiver.events(secret)] == [["rules/new.md"]]
