import re

from playwright.sync_api import expect

from tests.support.api import put
from tests.support.browser import download, fill, follow, log_in, next_page, press


def test_the_tree_the_filters_and_the_quick_jump(page, console):
    console.commit(
        put("users/ada/饮食.md", "---\nkind: diet\n---\n花生"), put("users/ada/travel.md", "x"), put("z.md", "z")
    )
    follow(page, "Files")
    tree, rows = page.get_by_label("Folder tree"), page.locator(".files tbody [data-row]")
    expect(rows).to_have_text(["users/", "legacy.md", "z.md"])
    tree.get_by_text("users").click()
    tree.get_by_text("ada").click()
    follow(page, "饮食.md", tree)
    expect(tree.locator("[aria-current]")).to_have_text("饮食.md")
    assert download(page, "Download") == console.raw("users/ada/饮食.md")

    follow(page, "Files")
    fill(page, Name="ADA")
    expect(rows).to_have_text(["users/ada/travel.md", "users/ada/饮食.md"])
    page.reload()
    fill(page, Field="kind=diet")
    press(page, "Filter")
    expect(rows).to_have_text(["users/ada/饮食.md"])
    page.get_by_label("Status").select_option("legacy")
    follow(page, "Clear the filters")

    page.keyboard.press("j")
    expect(rows.first).to_be_focused()
    page.keyboard.press("t")
    page.keyboard.type("trav")
    expect(page.locator("#jumps [data-name=trav] li")).to_have_text(["users/ada/travel.md"])
    with next_page(page):
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("travel.md")
    page.keyboard.press("?")
    page.get_by_label("Use shortcuts").uncheck()
    page.keyboard.press("Escape")
    page.keyboard.press("t")
    expect(page.locator("dialog[open]")).to_have_count(0)


def test_create_edit_through_a_conflict_rename_delete_and_undelete(page, console):
    follow(page, "Files")
    follow(page, "New memory")
    fill(page, Path="笔记/a.md", Reason="Start")
    page.locator("#text").fill("\n# Title\nb\nc\n")
    expect(page.locator("#preview h1")).to_have_text("Title")
    press(page, "Create 1 file")
    assert console.read("笔记/a.md") == "\n# Title\nb\nc\n"

    page.goto(re.sub("changes/.*", "edit?path=笔记/a.md", page.url))
    page.locator("#text").fill("\n# Mine\nb\nc\n")
    expect(page.locator("#preview .added mark")).to_have_text("Mine")
    page.once("dialog", lambda question: question.dismiss())
    page.get_by_role("link", name="Cancel").click()
    console.put("笔记/a.md", "\n# Title\nb\ntheirs\n")
    fill(page, Reason="Retitle")
    press(page, "Save 1 file")
    expect(page.locator("#text")).to_have_value("\n# Mine\nb\ntheirs\n")
    press(page, "Save 1 file")
    assert console.read("笔记/a.md") == "\n# Mine\nb\ntheirs\n"

    page.goto(re.sub("changes/.*", "memory?path=笔记/a.md", page.url))
    follow(page, "Rename…")
    fill(page, New_path="b.md", Reason="Shorter")
    press(page, "Rename 1 file")
    follow(page, "Files")
    follow(page, "b.md")
    follow(page, "Delete…")
    fill(page, Reason="Obsolete")
    press(page, "Delete 1 file")
    assert console.read("b.md") == "deleted"
    follow(page, "Files")
    page.get_by_label("Status").select_option("deleted")
    expect(page.locator(".files tbody tr")).to_have_count(1)
    expect(page.locator(".htmx-settling, .htmx-added")).to_have_count(0)
    follow(page, "b.md")
    follow(page, "Undelete…")
    fill(page, Reason="Still needed")
    press(page, "Restore 1 file")
    assert console.read("b.md") == "\n# Mine\nb\ntheirs\n"


def test_a_stale_restore_preview_writes_nothing_and_keeps_the_reason(page, console, root):
    old = console.put("a.md", "one")
    console.put("a.md", "two")
    page.goto(f"{page.url}memory?path=a.md&data_version={old}")
    follow(page, "Restore this version…")
    fill(page, Reason="Misheard")
    console.put("a.md", "three")
    press(page, "Restore 1 file")
    expect(page.get_by_role("alert")).to_contain_text("changed after your preview")
    expect(page.locator(".removed.text")).to_have_text("three")
    press(page, "Restore 1 file")
    assert ((root / "a.md").read_text()[:3], console.history("a.md")[0]["message"]) == ("one", "Misheard")


def test_a_login_that_expires_in_the_middle_of_a_swap(page, console, server):
    console.put("a.md", "zebra")
    # Otherwise the poll could be the first to notice.
    page.route("**/health?*", lambda route: route.fulfill(status=204))
    follow(page, "Search")
    fill(page, Query="zebra")
    expect(page.locator("#results mark")).to_have_text("zebra")
    page.context.clear_cookies(name="pastview_session")
    with next_page(page):
        fill(page, Query="zebras")
    log_in(page)
    expect(page.get_by_label("Query")).to_have_value("zebra")

    follow(page, "a.md")
    follow(page, "Edit")
    page.context.clear_cookies(name="pastview_session")
    page.locator("#text").fill("typed with care")
    fill(page, Reason="why")
    page.get_by_role("button", name="Save 1 file").click()
    expect(page.get_by_role("alert")).to_contain_text("login has expired")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Log in").click()
    opened.value.wait_for_load_state()
    log_in(opened.value)
    assert console.read("a.md") == "zebra"
    press(page, "Save 1 file")
    assert console.read("a.md") == "typed with care"

    server.stop()
    page.get_by_role("link", name="Files", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("can’t be reached")
