from playwright.sync_api import expect

from tests.support.api import put
from tests.support.browser import fill, follow, next_page, press
from tests.support.files import write_file


def test_a_branch_is_edited_proposed_commented_on_rolled_out_and_merged(page, console, server, root):
    console.put("seat.md", "# Seat\nwindow\n")
    page.goto(f"{server.url}/stores/notes/branches")
    fill(page, Name="aisles")
    press(page, "Create the branch")
    follow(page, "seat.md", page.locator("main"))
    follow(page, "Edit")
    page.locator("#text").fill("# Seat\naisle\n")
    fill(page, Reason="Try aisles")
    press(page, "Save 1 file")
    assert (console.read("seat.md"), console.on("aisles").read("seat.md")) == ("# Seat\nwindow\n", "# Seat\naisle\n")

    page.goto(f"{server.url}/stores/notes/branch?branch=aisles")
    fill(page, Reason="Aisles are better")
    press(page, "Propose 1 file")
    page.locator(".candidate .number", has_text="2").last.click()
    fill(page, Your_comment="Says who?")
    press(page, "Comment")
    expect(page.locator(".comment")).to_contain_text(["aisle"])
    fill(page, Search_both_sides="aisle")
    page.get_by_role("button", name="Search", exact=True).click()
    expect(page.locator("#results")).to_contain_text("only on this side")
    press(page, "Only approve")
    expect(page.get_by_role("alert")).to_contain_text("sole owner")
    page.get_by_label("Approve my own proposal").check()
    press(page, "Only approve")
    page.get_by_label("Percent of new tasks").fill("100")
    press(page, "Start a rollout")
    assert console.read("seat.md", task=console.start()) == "# Seat\naisle\n"
    page.locator("#decision").get_by_label("Reason").fill("It did well")
    press(page, "Merge 1 file")
    assert (root / "seat.md").read_text().startswith("# Seat\naisle\n")


def test_a_described_fact_is_rolled_back_and_a_secret_is_forgotten(page, console, server, root):
    console.put("me.md", "Likes tea.\n")
    console.put("me.md", "Likes tea.\nThe new address is Harbour Street.\n")
    console.commit(*(put(path, "Goes by ferry.", derived_from=["me.md"]) for path in ("commute.md", "kept.md")))
    console.put("alike.md", "Harbour Street is the new address.")
    page.goto(f"{server.url}/stores/notes/writings")
    fill(page, In_plain_words="learned the new address")
    press(page, "Find the revisions")
    page.get_by_role("checkbox", name="me.md").first.check()
    press(page, "Roll back the selected revisions…")
    expect(page.get_by_role("checkbox", name="alike.md")).not_to_be_checked()
    with next_page(page):
        page.get_by_role("checkbox", name="kept.md").uncheck()
    fill(page, Reason="Misheard")
    press(page, "Roll back 2 files")
    assert (console.read("me.md"), console.read("commute.md"), console.read("kept.md")) == (
        "Likes tea.\n",
        "deleted",
        "Goes by ferry.",
    )

    write_file(root, "notes.txt", "Harbour Street")
    page.goto(f"{server.url}/stores/notes/forget")
    page.get_by_label("Or a phrase").fill("harbour street")
    press(page, "Preview")
    expect(page.locator(".conflict")).to_contain_text(["kept.md", "notes.txt"])
    for name in ("wrong", "notes"):
        assert "Harbour" in console.read("alike.md")
        page.get_by_label("Reason", exact=True).fill("Asked to")
        page.get_by_label("Type “notes” to confirm").fill(name)
        press(page, "Forget it for good")
    expect(page.locator("main")).to_contain_text("Asked to")
    assert (console.read("alike.md"), "arbour" in page.url + server.output) == ("FORGOTTEN is the new address.", False)
