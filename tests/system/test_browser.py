"""The console in Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.bench import write_file
from tests.support.processes import eventually

expect.set_options(timeout=15_000)


@pytest.fixture
def console(page, home, tmp_path):
    """Logged in as the first owner. Any script error or blocked request fails the test."""
    server = home.serve(tmp_path, "--store", "notes")
    complaints = []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
    page.on("request", lambda request: request.url.startswith(server.url) or complaints.append(request.url))
    page.goto(server.setup_link)
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password", exact=True).fill("correct horse")
    page.get_by_label("Password confirmation").fill("correct horse")
    page.get_by_role("button", name="Create the account").click()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    yield server.api("notes")
    assert complaints == []


def follow(page, name):
    """Click a link, and wait until its page has been swapped in."""
    page.evaluate("document.querySelector('main').dataset.old = ''")
    page.get_by_role("link", name=name, exact=True).first.click()
    expect(page.locator("main:not([data-old]):focus, main:not([data-old]) :focus")).to_be_attached()


def test_edit_on_disk_then_see_restore_and_search_the_past(page, console, tmp_path):
    old = console.put("座位.md", "# Seat\n\nPrefers the window seat 靠窗.\n\n![pixel](https://example.com/p.png)\n")
    write_file(tmp_path, "座位.md", "# Seat\n\nPrefers the aisle seat.\n")
    eventually(lambda: console.head() > old)

    follow(page, "Files")
    follow(page, "座位.md")
    expect(page.locator(".prose")).to_contain_text("aisle")
    follow(page, "History")
    expect(page.locator(".entry").first).to_contain_text("outside via watcher")
    page.get_by_role("button", name="Compare the selected versions").click()
    expect(page.locator(".added mark").first).to_have_text("aisle")
    page.go_back()
    expect(page.locator(".entry")).to_have_count(2)

    page.locator("#main").press("/")
    page.get_by_label("Query").fill("window")
    expect(page.locator("#results")).to_contain_text("Nothing matches")
    page.get_by_label("At version").fill(str(old))
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#results mark")).to_have_text("window")
    expect(page.get_by_label("Viewed version")).to_contain_text(str(old))
    page.get_by_label("Query").fill("靠窗")
    expect(page.locator("#results mark")).to_have_text("靠窗")
    expect(page).to_have_url(re.compile(f"data_version={old}"))
    page.get_by_label("Query").fill("seat")
    page.get_by_label("Then beside now").check()
    expect(page.get_by_role("region", name="Then")).to_contain_text("window")
    expect(page.get_by_role("region", name="Now")).to_contain_text("aisle")
    page.reload()
    expect(page.get_by_label("Then beside now")).to_be_checked()
    follow(page, "座位.md")
    expect(page.locator(".prose")).to_contain_text("window")

    follow(page, "Restore this version…")
    expect(page.locator(".removed").first).to_contain_text("aisle")
    assert "aisle" in console.read("座位.md")
    page.get_by_label("Reason").fill("Misheard")
    page.get_by_role("button", name="Restore 1 file").click()
    expect(page.get_by_role("status")).to_have_text("Restored 1 file.")
    assert (tmp_path / "座位.md").read_text().startswith(console.read("座位.md", old))


def test_delete_and_undelete(page, console):
    console.put("a.md", "keep me")
    follow(page, "Files")
    follow(page, "a.md")
    follow(page, "Delete…")
    page.get_by_label("Reason").fill("Obsolete")
    page.get_by_role("button", name="Delete 1 file").click()
    expect(page.get_by_role("status")).to_have_text("Deleted a.md.")
    assert console.read("a.md") == "deleted"
    follow(page, "Files")
    follow(page, "Show deleted")
    follow(page, "a.md")
    follow(page, "Undelete…")
    page.get_by_label("Reason").fill("Still needed")
    page.get_by_role("button", name="Restore 1 file").click()
    expect(page.get_by_role("status")).to_have_text("Restored 1 file.")
    assert console.read("a.md") == "keep me"


def test_an_expired_login_returns_to_the_page_that_was_asked_for(page, console):
    page.context.clear_cookies(name="pastview_session")
    page.get_by_role("link", name="Changes", exact=True).click()
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill("correct horse")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("heading", name="Changes")).to_be_visible()
