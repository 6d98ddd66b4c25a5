"""The editor after an overlap, the fields that take a time, the search form, and a form changed after its preview."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import fill, follow, next_page, press


def test_both_texts_of_an_overlap_are_kept(page, console):
    console.put("a.md", "tea\n")
    page.goto(f"{page.url}edit?path=a.md")
    page.locator("#text").fill("coffee\n")
    fill(page, Reason="Asked")
    console.put("a.md", "water\n")
    press(page, "Save 1 file")
    press(page, "Keep both texts")
    expect(page.locator("#text")).to_have_value("water\ncoffee\n")
    press(page, "Save 1 file")
    assert console.read("a.md") == "water\ncoffee\n"


def test_a_time_is_pasted_or_chosen_from_the_calendar(page, console):
    console.commit({"op": "put", "path": "a.md", "text": "a"}, message="Remember this")
    follow(page, "Changes")
    follow(page, "Remember this")
    time = page.locator("main time").first.inner_text()
    follow(page, "Changes")
    fill(page, Through=time)
    page.get_by_role("button", name="Choose from a calendar").first.click()
    page.locator(".calendar").first.evaluate(
        "field => { field.value = '2020-05-28T14:00:05'; field.dispatchEvent(new Event('change', {bubbles: true})) }"
    )
    expect(page.get_by_label("Since", exact=True)).to_have_value("2020-05-28 14:00:05")
    page.keyboard.press("Escape")
    press(page, "Filter")
    expect(page.get_by_role("link", name="Remember this")).to_be_visible()


def test_a_path_that_is_changed_after_the_preview_is_previewed_before_it_is_forgotten(page, console):
    console.put("keep.md", "keep")
    console.put("drop.md", "drop")
    page.goto(f"{page.url}forget?path=keep.md")
    press(page, "Preview")
    page.get_by_label("Whole memories").fill("drop.md")
    fill(page, Reason="Asked to")
    page.get_by_label("to confirm").fill("notes")
    press(page, "Forget it for good")
    expect(page.get_by_role("alert")).to_contain_text("changed after your preview")
    with next_page(page):
        page.get_by_label("to confirm").press("Enter")
    assert (console.read("keep.md"), console.read("drop.md")) == ("keep", "drop")
    press(page, "Forget it for good")
    assert set(console.listing()) == {"keep.md", "legacy.md"}


@pytest.fixture
def with_reranker(home):
    home.env["PASTVIEW_RERANKER"] = "local"


def test_the_order_is_hidden_while_a_search_is_exact(with_reranker, page, console):
    page.goto(f"{page.url}search")
    order, exact = page.get_by_label("Order"), page.get_by_label("Exact")
    expect(order).to_be_visible()
    exact.check()
    expect(order).to_be_hidden()
    exact.uncheck()
    expect(order).to_be_visible()
