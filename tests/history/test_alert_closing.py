"""An alert closes when it has nothing left to restore, however its memories came back."""

import shutil

import pytest

from memory.ledger.models import Alert
from tests.support.api import delete, ok, put
from tests.support.files import tree

LONG = "".join(f"Fact number {number} is worth keeping.\n" for number in range(20))
PEOPLE = {f"people/{name}.md": name for name in ("ada", "bo", "cy")}


def kinds(bench):
    return sorted(alert["kind"] for alert in bench.alerts())


def save(bench, path, content):
    bench.save(path, content)
    return bench.scan()


def protect(bench, *patterns):
    ok(bench.post("/settings", protected_paths=patterns))


@pytest.fixture
def moved_out(either_bench, tmp_path):
    bench = either_bench
    bench.commit(*(put(path, text) for path, text in PEOPLE.items()))
    shutil.move(bench.root / "people", tmp_path / "away")
    bench.scan()
    assert kinds(bench) == ["mass_delete"]
    return bench


@pytest.mark.parametrize("folder", ["people", "staff"])
def test_a_folder_that_is_moved_back_closes_the_alert(moved_out, tmp_path, folder):
    bench = moved_out
    shutil.move(tmp_path / "away", bench.root / folder)
    head = bench.scan()
    assert bench.alerts() == []
    assert bench.ops(f"{folder}/ada.md") == ["update", "delete", "create"]
    [entry] = bench.all("/audit", action="alert.close")
    assert entry["details"]["restored_by"] == head


def test_the_alert_stays_until_the_last_memory_is_back(moved_out):
    bench = moved_out
    save(bench, "people/ada.md", "written anew")
    bench.put("people/bo.md", "bo")
    assert kinds(bench) == ["mass_delete"]
    bench.restore(bench.history("people/cy.md")[-1]["data_version"], paths=["people/cy.md"])
    assert bench.alerts() == []


def test_writing_on_a_branch_closes_nothing_until_it_is_merged(moved_out):
    branch = moved_out.branch()
    branch.commit(*(put(path, text) for path, text in PEOPLE.items()))
    assert kinds(moved_out) == ["mass_delete"]
    proposal = branch.propose()
    ok(moved_out.reviewer.approve(proposal))
    ok(moved_out.reviewer.merge(proposal))
    assert moved_out.alerts() == []


@pytest.mark.parametrize("way", ["old file", "write", "revert", "with a new line"])
def test_lost_text_that_comes_back_closes_the_alert_and_raises_no_other(either_bench, way):
    bench = either_bench
    bench.put("a.md", LONG)
    old_file = bench.on_disk("a.md")
    loss = save(bench, "a.md", "summary")
    assert kinds(bench) == ["text_loss"]
    if way == "old file":
        save(bench, "a.md", old_file)
    elif way == "revert":
        ok(bench.post("/reverts", data_version=loss, reason="undo"))
    else:
        bench.put("a.md", LONG if way == "write" else f"{LONG}New.\n")
    assert bench.alerts() == []


def test_another_long_text_does_not_close_the_alert(bench):
    for text in (LONG, "summary", LONG.upper()):
        bench.put("a.md", text)
    assert kinds(bench) == ["text_loss"]


def test_an_overwritten_version_that_comes_back_closes_the_alert(bench):
    bench.put("a.md", "one")
    older = bench.on_disk("a.md")
    bench.put("a.md", "two")
    newer = bench.on_disk("a.md")
    save(bench, "a.md", older)
    assert kinds(bench) == ["overwritten"]
    save(bench, "a.md", newer)
    assert bench.alerts() == []


@pytest.mark.parametrize("way", ["undeleted", "edited back"])
def test_an_edit_of_a_deleted_file_is_settled(bench, way):
    bench.put("a.md", "colour")
    bench.commit(delete("a.md"))
    unedited = bench.on_disk("a.md")
    save(bench, "a.md", unedited.replace(b"colour", b"color"))
    assert kinds(bench) == ["edited_while_deleted"]
    bench.put("a.md", "color") if way == "undeleted" else save(bench, "a.md", unedited)
    assert bench.alerts() == []


@pytest.mark.parametrize("change", ["edit", "two edits", "remove", "rename", "create"])
def test_a_protected_folder_that_is_put_back_as_it_was_leaves_no_alert(either_bench, change):
    bench = either_bench
    bench.put("rules/a.md", "Never on Friday.")
    protect(bench, "rules/")
    before = tree(bench.root)
    if change == "remove":
        (bench.root / "rules/a.md").unlink()
    elif change == "rename":
        (bench.root / "rules/a.md").rename(bench.root / "rules/b.md")
    else:
        save(bench, "rules/b.md" if change == "create" else "rules/a.md", "Any day.")
    if change == "two edits":
        bench.save("rules/a.md", "Always on Friday.")
    bench.scan()
    assert set(kinds(bench)) == {"protected_edit"}
    if change == "rename":
        (bench.root / "rules/b.md").rename(bench.root / "rules/a.md")
    else:
        (bench.root / "rules/b.md").unlink(missing_ok=True)
        bench.save("rules/a.md", before["rules/a.md"])
    bench.scan()
    assert bench.alerts() == []


def test_taking_back_a_reviewed_change_on_disk_is_an_alert_of_its_own(either_bench):
    bench = either_bench
    bench.put("rule.md", "first")
    protect(bench, "rule.md")
    save(bench, "rule.md", "tampered")
    proposal = bench.held(put("rule.md", "reviewed"))
    ok(bench.reviewer.approve(proposal))
    ok(bench.reviewer.merge(proposal))
    head = save(bench, "rule.md", "first")
    assert [(alert["kind"], alert["data_version"]) for alert in bench.alerts()] == [("protected_edit", head)]


def test_a_protected_file_that_comes_back_with_another_text_keeps_its_alerts(either_bench):
    bench = either_bench
    bench.put("rule.md", "first")
    protect(bench, "rule.md")
    (bench.root / "rule.md").unlink()
    bench.scan()
    save(bench, "rule.md", "other")
    assert kinds(bench) == ["protected_edit", "protected_edit"]


def test_a_scan_closes_an_alert_that_was_left_open_with_nothing_to_restore(bench):
    for text in (LONG, "summary", LONG):
        bench.put("a.md", text)
    Alert.objects.update(closed_at=None)
    bench.scan()
    assert bench.alerts() == []


def test_an_alert_about_a_forgotten_memory_closes(bench):
    for text in (LONG, "summary"):
        bench.put("a.md", text)
    ok(bench.post("/forget", paths=["a.md"], reason="asked"))
    assert bench.alerts() == []


def test_the_end_of_a_missing_directorys_alert_is_in_the_audit_log(bench, tmp_path):
    bench.put("a.md", "a")
    bench.root.rename(tmp_path / "away")
    bench.post("/scan")
    [alert] = bench.alerts()
    (tmp_path / "away").rename(bench.root)
    bench.scan()
    assert [entry["details"]["alert"] for entry in bench.all("/audit", action="alert.close")] == [alert["id"]]
