"""The console in Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PASSWORD, fill, press
from tests.support.files import write_file


@pytest.fixture
def root(tmp_path):
    write_file(tmp_path / "notes", "legacy.md", "# Found\n")
    return tmp_path / "notes"


@pytest.fixture
def server(home, root):
    home.env["PASTVIEW_STORE_ROOTS"] = str(root.parent)
    return home.serve(root)


@pytest.fixture
def console(page, server):
    """Logged in as the first owner. Any script error, blocked request or failure in the server fails the test."""
    complaints = []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
    page.on("request", lambda request: request.url.startswith((server.url, "data:")) or complaints.append(request.url))
    page.goto(server.setup_link)
    fill(page, Username="ada", Password=PASSWORD, Password_confirmation=PASSWORD)
    press(page, "Create the account")
    expect(page.get_by_role("heading", name="Activity")).to_be_visible()
    yield server.api("notes")
    assert (complaints, "Traceback" in server.output) == ([], False), server.output
