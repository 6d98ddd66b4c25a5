import re

from console.sample import store
from tests.support.api import put
from tests.support.pages import error_beside, field_of, for_file, inputs_of, plan_of, shown, url


def test_the_task_page_shows_what_it_saw_consumed_and_wrote(bench, owner):
    store.write_history(bench.store)
    first = bench.all("/tasks")[-1]
    search, write = bench.all(f"/tasks/{first['id']}/steps")
    page = shown(owner.get(url(bench, f"tasks/{first['id']}")))
    for part in ("Memories5 files", "game/ember-warden.md changed since", "learn to dodge", "Wait for the hammer"):
        assert part in page
    then, now = shown(owner.get(url(bench, f"tasks/{first['id']}/steps/{search['id']}"))).split("Run again now")
    assert ("dodge.md" in then, "game/dodge.md new since" in now) == (False, True)
    assert "hammer glows" in shown(owner.get(url(bench, f"tasks/{first['id']}/steps/{write['id']}")))
    assert first["name"] in shown(owner.get(url(bench, f"changes/{write['data_version']}")))
    chart = shown(owner.get(url(bench, "attribution", path="game/dodge.md", line=3, standing="did_not_exist_yet")))
    for part in ("Did not exist yet 2 0 / 2 0% 0%–66%", "Consumed 3 3 / 3 100% 44%–100%", "correlation", "try 1"):
        assert part in chart
    assert shown(owner.get(url(bench, "tasks", data_version=first["data_version"]))).count("Fight the") == 2


def test_private_writes_are_merged_as_they_were_previewed(bench, owner):
    task = bench.start("<script>alert(1)</script>", writes="private")
    bench.commit(put("a.md", "previewed"), task=task)
    preview = owner.get(url(bench, f"tasks/{task}"))
    assert ("Merge 1 file" in shown(preview), "<script>alert" in preview.text) == (True, False)
    bench.commit(put("b.md", "unseen"), task=task)
    owner.post(
        url(bench, f"tasks/{task}"),
        {"through": field_of(preview, "through"), "plan": plan_of(preview), "reason": "why"},
    )
    assert bench.texts() == {"a.md": "previewed"}


def test_a_stale_resolution_keeps_the_typing_and_the_newer_change(bench, owner):
    base = bench.put("a.md", "a\r\nb\r\nc\r\n")
    bench.put("a.md", "theirs\r\nb\r\nc\r\n")
    proposal = bench.held(put("a.md", "mine\r\nb\r\nc\r\n"), src_version=base)
    address = url(bench, f"reviews/{proposal['id']}")

    def send(page, text):
        form = inputs_of(page) | for_file("a.md", take="text", text=text)
        return owner.post(address, form | {"act": "resolve", "reason": "why"}, follow=True)

    preview = owner.get(address)
    bench.put("a.md", "theirs\r\nb\r\nnewer\r\n")
    again = send(preview, "both\nb\nc\n")
    assert "changed after your preview" in shown(again, 409)
    assert "both\r\nb\r\nnewer\r\n</textarea>" in again.text
    assert not re.search(r'-take"[^>]* checked', again.text)
    assert "See how it was merged" in shown(send(again, "both\nb\nnewer\n"))
    assert "already decided" in shown(send(again, "twice"), 409)
    assert bench.read("a.md") == "both\r\nb\r\nnewer\r\n"


def test_a_tasks_merge_gets_a_new_preview_if_its_file_changed(bench, owner):
    bench.put("a.md", "one\n\n\ntwo\n")
    task = bench.start(writes="private")
    bench.commit(put("a.md", "ONE\n\n\ntwo\n"), task=task)
    address = url(bench, f"tasks/{task}")
    stale = inputs_of(owner.get(address)) | {"act": "", "reason": "Typed with care"}
    bench.put("a.md", "one\n\n\nTWO\n")
    fresh = owner.post(address, stale)
    assert "changed after your preview" in shown(fresh, 409)
    assert bench.read("a.md") == "one\n\n\nTWO\n"
    owner.post(address, inputs_of(fresh) | {"act": ""})
    assert bench.read("a.md") == "ONE\n\n\nTWO\n"


def test_a_bad_task_filter_is_shown_beside_its_field(bench, owner):
    bench.start()
    for screen in ("tasks", "tasks/export"):
        page = owner.get(url(bench, screen, outcome="nope", group="typed"))
        assert ("valid choice" in shown(page, 422), inputs_of(page)["group"]) == (True, "typed")


def test_an_error_about_a_new_branch_is_beside_its_field(bench, owner):
    bench.branch("taken")
    address = url(bench, "branches")
    assert "can't name a branch" in error_beside(owner.post(address, {"name": "two words"}), "name")
    assert "exists" in error_beside(owner.post(address, {"name": "taken"}), "name")
    assert "no tag" in error_beside(owner.post(address, {"name": "new", "start": "unknown"}), "start")
