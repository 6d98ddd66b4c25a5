import json
import re
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from memory.text import versions
from tests.support.api import put
from tests.support.browser import download, fill, follow, go_back, next_page, open_menu, press
from tests.support.files import write_file
from tests.support.processes import eventually


def test_the_overview_leads_to_batches_and_announces_new_ones(page, console):
    console.put("a.md", "one")
    console.commit(put("a.md", "two"), message="Second thoughts")
    expect(page.get_by_role("link", name="2 new changes")).to_be_visible()
    expect(page.locator("#announcer")).to_have_text("2 new changes")
    expect(page.locator("main")).not_to_contain_text("Second thoughts")
    follow(page, "2 new changes")
    expect(page.locator(".entry")).to_have_count(2)
    follow(page, "Overview")
    expect(page.locator(".busy")).to_have_text(re.compile(r"a.md\s+1 change"))
    with next_page(page):
        page.locator(".chart a").last.click()
    expect(page.locator(".entry").first).to_contain_text("Second thoughts")
    go_back(page)
    follow(page, "Upgrade all…")
    expect(page.get_by_role("link", name="legacy.md")).to_be_visible()
    press(page, "Upgrade 1 file")
    assert console.status()["legacy"] == 0


def test_time_travel_by_tag_time_slider_and_step_with_back_and_reload(page, console):
    first = console.commit(put("index.md", "[Seat](d/座位.md)"), put("d/座位.md", "window 靠窗"))
    eventually(lambda: versions.now() > first + 1000)
    second = console.put("d/座位.md", "aisle")
    console.put("d/座位.md", "middle")
    text, banner = page.locator(".prose"), page.get_by_label("Viewed version")

    page.goto(f"{page.url}memory?path=index.md")
    open_menu(page, "Time travel")
    shanghai = versions.to_time(first).astimezone(ZoneInfo("Asia/Shanghai"))
    fill(page, Date_and_time=f"{shanghai:%Y-%m-%dT%H:%M:%S}".removesuffix(":00"))
    press(page, "Go to that time")
    expect(banner).to_contain_text(f"{shanghai:%Y-%m-%d %H:%M:%S} UTC+8")
    follow(page, "Seat")
    expect(text).to_have_text("window 靠窗")
    expect(page.get_by_role("link", name="Edit")).to_have_count(0)

    with next_page(page):
        banner.get_by_role("slider").press("ArrowRight")
    expect(text).to_have_text("aisle")
    expect(page).to_have_url(re.compile(f"data_version={second}"))
    expect(banner.get_by_role("slider")).to_be_focused()
    page.reload()
    expect(text).to_have_text("aisle")
    go_back(page)
    expect(text).to_have_text("window 靠窗")
    follow(page, "Newer →")
    with next_page(page):
        page.keyboard.press("[")
    expect(page).to_have_url(re.compile(f"data_version={first}"))

    open_menu(page, "Time travel")
    follow(page, "Tag this version…")
    fill(page, Name="boarding")
    press(page, "Create the tag")
    follow(page, "Search")
    fill(page, Query="靠窗")
    expect(page.locator("#results")).to_contain_text("Nothing matches")
    open_menu(page, "Time travel")
    fill(page, Version_or_tag="boarding")
    press(page, "Go to that version")
    expect(page.locator("#results mark")).to_have_text("靠窗")
    expect(banner).to_contain_text("boarding")
    fill(page, Query="window middle")
    expect(page.locator("#results mark")).to_have_text("window")
    page.get_by_label("Compare with the present").check()
    expect(page.get_by_role("region", name="Now")).to_contain_text("middle")
    follow(page, "Return to the present")
    expect(page.locator("#results mark")).to_have_text("middle")
    expect(banner).to_have_count(0)
    assert "aisle" not in page.evaluate("JSON.stringify([{...localStorage}, {...sessionStorage}, document.cookie])")


def test_timeline_diffs_blame_and_phrases(page, console, root):
    old = console.put("a.md", '# Seat\nPrefers the window seat\n喜欢靠窗的座位\n\n<!-- MEMORY_FIELDS\n{"sure": 1}\n-->')
    write_file(root, "a.md", '# Seat\nPrefers the aisle seat\n喜欢靠门的座位\n\n<!-- MEMORY_FIELDS\n{"sure": 2}\n-->')
    eventually(lambda: console.head() > old)
    follow(page, "Files")
    follow(page, "a.md")
    follow(page, "History", page.get_by_label("This file"))
    expect(page.locator(".entry").first).to_contain_text("outside via watcher")
    press(page, "Compare the selected versions")
    expect(page.locator(".added mark")).to_have_text(["aisle", "门"])
    expect(page.locator(".field-changes tbody tr")).to_have_text(re.compile(r"sure\s+1\s+2"))
    follow(page, "Split")
    follow(page, "Swap")
    expect(page.locator(".split tr", has_text="aisle").locator("mark")).to_have_text(["aisle", "window"])

    follow(page, "Blame")
    expect(page.locator(".blame", has_text="aisle")).to_contain_text("outside")
    expect(page.locator(".blame", has_text="# Seat")).to_contain_text("tester")
    follow(page, "Blame before this change")
    expect(page.locator(".blame")).to_contain_text("window")
    follow(page, "Return to the present")
    follow(page, "History")
    page.get_by_label("When did a phrase appear or vanish?").fill("靠窗")
    press(page, "Trace")
    expect(page.locator(".entry .badge")).to_have_text(["vanished", "appeared"])
    follow(page, "Trace it in all memories")
    expect(page.locator(".entry .badge")).to_have_text(["vanished", "appeared"])


def test_the_code_of_an_invisible_character_keeps_persian_words_in_order(page, console, server):
    console.put("a.md", "یک کتاب\u200cها را دو")
    version = console.put("a.md", "سه کتاب\u200cها را چهار")
    page.goto(f"{server.url}/stores/notes/changes/{version}")
    expect(page.locator(".added mark")).to_have_text(["سه", "چهار"])
    first, last = (mark.bounding_box()["x"] for mark in page.locator(".added mark").all())
    assert last < page.locator(".added .invisible").bounding_box()["x"] < first


def test_a_batch_a_comparison_and_a_revert_with_a_conflict_and_a_stale_preview(page, console):
    paths = [f"{number:02}.md" for number in range(14)]
    console.commit(*(put(path, "a\nb\nc\n") for path in paths))
    console.commit(*(put(path, f"a\nbad {path}\nc\n") for path in paths), message="Mislearned")
    console.commit(put("00.md", "a\nfixed by hand\nc\n"), put("01.md", "a\nbad 01.md\nc\nlater\n"))
    follow(page, "Changes")
    press(page, "Compare the selected versions")
    expect(page.locator("main section h2")).to_have_text(["00.md", "01.md"])
    go_back(page)
    follow(page, "Mislearned")
    page.locator("section", has_text="13.md").last.scroll_into_view_if_needed()
    expect(page.locator(".added mark").last).to_have_text("bad 13.md")

    follow(page, "Revert…")
    expect(page.locator(".overlap pre")).to_have_text(["bad 00.md", "fixed by hand", "b"])
    follow(page, "Revert anyway")
    expect(page.locator(".conflict")).to_contain_text("The earlier text wins")
    follow(page, "Keep the later work")
    console.put("02.md", "first\na\nbad 02.md\nc\n")
    for outcome in ("changed after your preview", "Reverted 13 files"):
        page.get_by_label("Leave 1 file with a conflict unchanged").check()
        if outcome.startswith("changed"):
            fill(page, Reason="It was wrong")
        press(page, "Revert 13 files")
        expect(page.locator(".notice:visible")).to_contain_text(outcome)
    assert [console.read(path) for path in paths[:4]] == [
        "a\nfixed by hand\nc\n",
        "a\nb\nc\nlater\n",
        "first\na\nb\nc\n",
        "a\nb\nc\n",
    ]


def test_the_report_loads_step_by_step_and_is_exported_with_the_log(page, console):
    console.commit(*(put(f"{number:02}.md", f"limit {number}") for number in range(27)))
    eventually(lambda: versions.now() > console.head() + 1000)
    moment = versions.to_time(console.head()).astimezone(ZoneInfo("Asia/Shanghai"))
    console.put("26.md", "nothing")
    follow(page, "Audit")
    fill(page, Path_starts_with="26")
    press(page, "Filter")
    expect(page.locator(".audit tbody tr")).to_have_count(2)
    assert len(download(page, "Export JSON Lines").splitlines()) == 2
    assert b"memory.write" in download(page, "Export CSV")

    follow(page, "What the agent knew")
    fill(page, Phrase="limit")
    page.get_by_label("At this moment").fill(f"{moment:%Y-%m-%dT%H:%M:%S}".removesuffix(":00"))
    press(page, "Make the report")
    page.get_by_role("link", name="24.md").scroll_into_view_if_needed()
    page.keyboard.press("End")
    expect(page.locator("section", has_text="26.md")).to_contain_text("changed since")
    expect(page.locator("main")).to_contain_text("Listed: 27")
    assert len(json.loads(download(page, "Export JSON"))["memories"]) == 27

    follow(page, "Integrity")
    head = download(page, "Download the head").decode()
    for given, outcome in [(head, "is unbroken"), (re.sub(r'(hash": ")', r"\g<1>0", head), "rewritten")]:
        page.get_by_label("A head from earlier").fill(given)
        press(page, "Verify the log")
        expect(page.locator(".notice:visible")).to_contain_text(outcome)
