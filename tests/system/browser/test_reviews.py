from playwright.sync_api import expect

from tests.support.api import put
from tests.support.browser import fill, follow, next_page, press


def test_a_held_write_is_announced_resolved_and_traced_to_its_task(page, console):
    console.put("seat.md", "# Seat\nwindow\n")
    task = console.start("Book a flight")
    console.found("seat", task=task)
    console.put("seat.md", "# Seat\naisle\n")
    console.held(put("seat.md", "# Seat\nwindow, in front\n"), put("new.md", "n"), task=task, message="Learned")
    console.finish(task)
    follow(page, "1 to review")
    follow(page, "Learned")
    conflict = page.locator(".conflict")
    expect(conflict.locator(".overlap pre")).to_have_text(["window", "aisle", "window, in front"])
    conflict.get_by_label("Write the result").check()
    fill(page, Reason="Both hold")
    press(page, "Resolve and merge 2 files")
    expect(page.get_by_role("alert")).to_contain_text("conflict markers")
    conflict.get_by_role("textbox").fill("# Seat\naisle, in front\n")
    press(page, "Resolve and merge 2 files")
    assert (console.read("seat.md"), console.read("new.md")) == ("# Seat\naisle, in front\n", "n")

    follow(page, "Its writer had not seen the head. See how it was merged.")
    follow(page, f"Task {task}")
    page.get_by_text("Run it again, then and now").click()
    expect(page.locator(".snippet")).to_contain_text(["window", "aisle, in front"])
    follow(page, "seat.md")
    follow(page, "Blame")
    with next_page(page):
        page.locator("#L2 a").click()
    follow(page, "Consumed")
    expect(page.locator(".entry")).to_contain_text("Book a flight")

    rejected = console.held(put("seat.md", "other"), src_version=1)
    page.goto(f"{page.url.partition('attribution')[0]}reviews/{rejected['id']}")
    fill(page, Reason="No")
    press(page, "Reject")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Rejected")


def test_a_refusal_survives_enter_viewed_and_a_comment_with_and_without_javascript(page, console, server):
    plain = page.context.browser.new_context(java_script_enabled=False, storage_state=page.context.storage_state())
    for name, tab in (("scripted", page), ("plain", plain.new_page())):
        branch = console.branch(name)
        branch.commit(put(f"{name}/refused.md", "no\n"), put(f"{name}/taken.md", "yes\n"))
        tab.goto(f"{server.url}/stores/notes/reviews/{branch.propose()['id']}")
        fill(tab, Reason="Half of it", Comment_on_the_whole_proposal="Why?")
        tab.get_by_label("Keep the head").first.check()
        for label in ("Keep the head", "Reason"):
            tab.get_by_label(label).first.press("Enter")
        tab.get_by_role("button", name="Viewed").last.click()
        expect(tab.get_by_role("button", name="Viewed", pressed=True)).to_be_visible()
        tab.get_by_role("button", name="Comment", exact=True).click()
        expect(tab.locator(".comment")).to_contain_text("Why?")
        tab.get_by_role("button", name="Approve and merge 2 files").click()
        expect(tab.get_by_role("heading", name="Half of it")).to_be_visible()
        assert list(console.listing(prefix=name)) == [f"{name}/taken.md"]


def test_choices_survive_a_look_at_the_next_page_of_a_long_proposal(page, console, server):
    branch = console.branch()
    branch.commit(*(put(f"n{number:03}.md", "n\n") for number in range(101)))
    page.goto(f"{server.url}/stores/notes/reviews/{branch.propose()['id']}")
    refusal = page.get_by_label("Keep the head").first
    refusal.check()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Next page").click()
    expect(opened.value.get_by_role("heading", name="n100.md")).to_be_visible()
    expect(refusal).to_be_checked()
