"""Driving the console in a real browser."""

from contextlib import contextmanager

from playwright.sync_api import expect

expect.set_options(timeout=30_000)
PASSWORD = "correct horse"


@contextmanager
def next_page(page):
    """Waits until what the block does has brought a new page, by a swap or a load."""
    page.evaluate("document.querySelector('main').dataset.old = ''")
    yield
    expect(page.locator("main:not([data-old])")).to_be_attached()
    expect(page.locator(".htmx-settling, .htmx-added")).to_have_count(0)
    page.wait_for_load_state()


def follow(page, name, within=None):
    with next_page(page):
        (within or page).get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    with next_page(page):
        page.get_by_role("button", name=name, exact=True).first.click()


def go_back(page):
    with next_page(page):
        page.go_back()


def fill(page, **values):
    """Labels are given with underscores for spaces."""
    for label, value in values.items():
        page.get_by_label(label.replace("_", " "), exact=True).fill(str(value))


def open_menu(page, name):
    page.locator("summary", has_text=name).first.click()


def log_in(page, username="ada", password=PASSWORD):
    fill(page, Username=username, Password=password)
    press(page, "Log in")


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value.path().read_bytes()
