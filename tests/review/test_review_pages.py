import re

from console.sample import store
from tests.support.api import put
from tests.support.pages import field_of, plan_of, shown, url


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
    owner.post(url(bench, f"tasks/{task}"), {"through": field_of(preview, "through"), "reason": "why"})
    assert bench.texts() == {"a.md": "previewed"}


def test_a_stale_resolution_keeps_the_typing_and_the_newer_change(bench, owner):
    base = bench.put("a.md", "a\r\nb\r\nc\r\n")
    bench.put("a.md", "theirs\r\nb\r\nc\r\n")
    proposal = bench.held(put("a.md", "mine\r\nb\r\nc\r\n"), src_version=base)
    address = url(bench, f"reviews/{proposal['id']}")

    def send(page, text):
        key = re.search(r'name="take-(\w+)"', page.text).group(1)
        form = {f"take-{key}": "text", f"text-{key}": text}
        form |= {name: field_of(page, name) for name in (f"head-{key}", f"digest-{key}")}
        return owner.post(address, form | {"plan": plan_of(page), "reason": "why"}, follow=True)

    preview = owner.get(address)
    bench.put("a.md", "theirs\r\nb\r\nnewer\r\n")
    again = send(preview, "both\nb\nc\n")
    assert "changed after your preview" in shown(again, 409)
    assert "both\r\nb\r\nnewer\r\n</textarea>" in again.text
    assert not re.search(r'name="take-[^>]* checked', again.text)
    assert "See how it was merged" in shown(send(again, "both\nb\nnewer\n"))
    assert "already decided" in shown(send(again, "twice"), 409)
    assert bench.read("a.md") == "both\r\nb\r\nnewer\r\n"
