import re

from playwright.sync_api import expect

from tests.support.api import StoreApi
from tests.support.browser import PASSWORD, fill, follow, log_in, open_menu, press
from tests.support.files import write_file


def test_stores_tokens_users_roles_and_a_forgotten_password(page, console, server, home, root):
    write_file(root.parent / "second", "a.md", "x")
    follow(page, "Pastview")
    follow(page, "Add a store…")
    fill(page, Directory=root.parent / "second")
    press(page, "Add the store")
    expect(page.get_by_role("heading", name="Activity")).to_be_visible()

    follow(page, "Settings")
    follow(page, "Tokens")
    fill(page, Name="planner")
    press(page, "Create the token")
    planner = StoreApi(server.http, "second", page.locator("#secret").inner_text())
    planner.put("b.md", "y")
    page.reload()
    expect(page.locator("main")).not_to_contain_text(re.compile("pv_|Not yet"))
    expect(page.locator("tbody tr")).to_have_count(1)
    open_menu(page, "Revoke…")
    press(page, "Revoke the token")
    assert planner.get("/status").status_code == 401

    follow(page, "Roles")
    follow(page, "Create a user…")
    fill(page, Username="grace", First_password=PASSWORD)
    press(page, "Create the user")
    page.goto(f"{server.url}/stores/second/roles")
    fill(page, Username="grace")
    press(page, "Give the role")
    open_menu(page, "ada")
    press(page, "Log out")

    assert "too short" in home.run("user", "password", "grace", typed="short\n", status=1).stderr
    home.run("user", "password", "grace", typed="battery staple\n")
    log_in(page, "grace")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    log_in(page, "grace", "battery staple")
    expect(page.get_by_label("Sections").get_by_role("link")).to_have_text(
        ["Overview", "Inbox", "Digest", "Files", "Changes", "Search", "Audit"]
    )
    assert re.search(r"grace +viewer in second", home.run("user", "list").stdout)

    open_menu(page, "grace")
    page.get_by_role("button", name="Dark").click()
    press(page, "简体中文")
    expect(page.get_by_role("heading", name="活动")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("main time").first).to_contain_text("UTC+8")
