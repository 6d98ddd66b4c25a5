"""A page applies an operation only if its form confirms the plan that the page showed."""

import re
import shutil

from tests.support.api import put
from tests.support.history import derive
from tests.support.pages import error_beside, field_of, inputs_of, plan_of, shown, url

STALE = "changed after your preview"


def confirmation(bench, preview):
    return inputs_of(preview, 'name="plan"') | {"reason": "typed with care", "name": bench.name, "apply": "true"}


def test_a_path_that_was_changed_after_the_preview_gets_a_new_preview(bench, owner):
    bench.commit(put("keep.md", "k"), put("drop.md", "d"))
    address = url(bench, "forget")
    fresh = owner.post(address, confirmation(bench, owner.post(address, {"paths": "keep.md"})) | {"paths": "drop.md"})
    assert STALE in shown(fresh, 409)
    assert "What is erased drop.md" in shown(fresh, 409)
    assert (field_of(fresh, "reason"), set(bench.texts())) == ("typed with care", {"keep.md", "drop.md"})
    owner.post(address, confirmation(bench, fresh))
    assert bench.texts() == {"keep.md": "k"}


def test_only_the_apply_button_forgets(bench, owner):
    bench.put("a.md", "a")
    address = url(bench, "forget")
    again = owner.post(address, confirmation(bench, owner.post(address, {"paths": "a.md"})) | {"apply": ""})
    assert (again.status_code, field_of(again, "reason"), bench.read("a.md")) == (200, "typed with care", "a")


def test_each_error_of_the_forgetting_page_is_beside_its_field(bench, owner):
    bench.put("a.md", "a")
    address = url(bench, "forget")
    form = confirmation(bench, owner.post(address, {"paths": "a.md"}))
    assert "store's name" in error_beside(owner.post(address, form | {"name": "other"}), "name")
    assert "Give a reason" in error_beside(owner.post(address, form | {"reason": " "}), "reason")
    assert "two characters" in error_beside(owner.post(address, form | {"phrase": "x"}), "phrase")
    refused = owner.post(address, form | {"paths": "../a.md"})
    assert shown(refused, 422).count(error_beside(refused, "paths")) == 1
    hold = owner.post(address, {"act": "hold", "prefix": "legal/", "reason": " "})
    assert ("Give a reason" in error_beside(hold, "reason"), field_of(hold, "prefix")) == (True, "legal/")
    assert "There is no hold" in shown(owner.post(address, {"act": "release", "id": 12345}), 404)
    assert bench.read("a.md") == "a"


def test_a_changed_plan_is_reported_together_with_a_mistyped_name(bench, owner):
    bench.put("a.md", "one")
    address = url(bench, "forget")
    form = confirmation(bench, owner.post(address, {"paths": "a.md"}))
    bench.put("a.md", "two")
    assert "The preview has changed" in shown(owner.post(address, form | {"name": "other"}), 422)


def test_a_rule_that_was_changed_after_the_preview_prunes_nothing(bench, owner):
    first, second, _ = (bench.put("a.md", text) for text in "123")
    address = url(bench, "prune", keep=1)
    fresh = owner.post(address, confirmation(bench, owner.get(address)) | {"keep": 2})
    assert (STALE in shown(fresh, 409), bench.read("a.md", first)) == (True, "1")
    assert "pruned: 1" in shown(owner.post(address, confirmation(bench, fresh), follow=True))
    assert bench.read("a.md", second) == "2"
    assert error_beside(owner.get(url(bench, "prune", keep=0)), "keep")


def test_a_root_that_was_changed_after_the_preview_rolls_nothing_back(bench, owner):
    bench.commit(put("keep.md", "k"), put("drop.md", "d"))
    address = url(bench, "rollback", path="keep.md")
    fresh = owner.post(address, confirmation(bench, owner.get(address)) | {"path": "drop.md"})
    assert (STALE in shown(fresh, 409), len(bench.texts())) == (True, 2)
    owner.post(address, confirmation(bench, fresh))
    assert bench.texts() == {"keep.md": "k"}


def test_each_error_of_the_rollback_page_is_beside_its_field(bench, owner):
    bench.commit(put("a.md", "a"), put("other.md", "o"))
    assert "no memory" in error_beside(owner.get(url(bench, "rollback", path="b.md")), "path")
    mistyped = owner.get(url(bench, "rollback", version="soon"))
    assert (bool(error_beside(mistyped, "version")), field_of(mistyped, "version")) == (True, "soon")
    assert "root: Enter a whole number" in shown(owner.get(url(bench, "rollback", root="soon:a.md")), 422)
    address = url(bench, "rollback", path="a.md")
    form = confirmation(bench, owner.get(address)) | {"correction_path": "other.md"}
    assert "both a path and a text" in error_beside(owner.post(address, form), "correction")
    taken = owner.post(address, form | {"correction": "Right."})
    assert "already exists" in error_beside(taken, "correction_path")
    assert (inputs_of(taken)["correction"], len(bench.texts())) == ("Right.", 2)


def test_a_choice_on_one_page_of_a_rollback_is_kept_on_the_next(bench, owner, monkeypatch):
    monkeypatch.setattr("console.web.history.rollback._FILES_SHOWN", 1)
    bench.put("root.md", "wrong")
    derive(bench, "derived.md", "also wrong", "root.md")
    first, address = owner.get(url(bench, "rollback", path="root.md")), url(bench, "rollback", path="root.md", after=1)
    assert 'formaction="?path=root.md&amp;after=1"' in first.text
    second = owner.post(address, inputs_of(first) | {"take": []})
    listed = re.findall('name="listed" value="(.*?)"', second.text)
    assert (inputs_of(second)["take"], listed) == ("derived.md", ["derived.md", "root.md"])
    owner.post(address, confirmation(bench, second) | {"listed": listed})
    assert bench.texts() == {"root.md": "wrong"}


def test_a_loss_is_recorded_only_for_the_files_that_the_page_showed(bench, owner):
    bench.commit(put("a.md", "a"), put("b.md", "b"))
    kept = bench.on_disk("b.md")
    shutil.move(bench.root, f"{bench.root}-old")
    bench.root.mkdir()
    (bench.root / "b.md").write_bytes(kept)
    address = url(bench, "directory")
    form = inputs_of(owner.get(address), "confirm_loss")
    (bench.root / "b.md").unlink()
    fresh = owner.post(address, form)
    assert "Record 2 files as deleted" in shown(fresh, 409)
    assert "Recorded 2 files" in shown(owner.post(address, inputs_of(fresh, "confirm_loss"), follow=True))


def test_a_restore_pages_its_files_and_applies_all_of_them(bench, owner):
    paths = [f"{number:03}.md" for number in range(101)]
    version = bench.commit(*(put(path, "old") for path in paths))
    bench.commit(*(put(path, "new") for path in paths))
    assert f'href="?to={version}&amp;after=100"' in owner.get(url(bench, "restore", to=version)).text
    last = owner.get(address := url(bench, "restore", to=version, after=100))
    assert ("100.md" in shown(last), "099.md" in shown(last), "Next page" in shown(last)) == (True, False, False)
    owner.post(address, {"plan": plan_of(last), "reason": "why"})
    assert set(bench.texts().values()) == {"old"}


def test_a_page_beyond_the_end_of_a_preview_shows_its_start(bench, owner):
    bench.put("a.md", "wrong")
    assert inputs_of(owner.get(url(bench, "rollback", path="a.md", after=100)))["take"] == "a.md"
