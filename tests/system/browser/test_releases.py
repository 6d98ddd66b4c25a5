"""The tutorial, against the sample store and with its own snippets."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.support.api import ok, put
from tests.support.browser import fill, follow, press
from tests.support.processes import eventually
from tests.support.releases import EXAMPLE, finished_run

SNIPPETS = re.findall(
    r"(?ms)^( *)```python\n(.*?)^\1```", (EXAMPLE.parents[1] / "guides/release-tutorial.md").read_text()
)


@pytest.fixture
def server(home):
    """The first one is killed in the middle of the split's replay."""
    first = home.serve()
    [split] = [item["id"] for item in first.api("sample").all("/candidates") if item["name"] == "split-project-note"]
    eventually(lambda: ok(first.api("sample").get(f"/candidates/{split}"))["run"]["done"])
    first.stop(signal.SIGKILL)
    return home.serve()


def test_the_split_is_released_and_rolled_back_with_previews(page, console, server, home, monkeypatch):
    sample, [(indent, agent), _] = server.api("sample"), SNIPPETS
    for name, value in {"URL": server.url, "TOKEN": home.token, "STORE": "sample"}.items():
        monkeypatch.setenv(f"PASTVIEW_{name}", value)

    def run_the_agent(until):
        exec(re.sub(f"(?m)^{indent}", "", agent))
        eventually(until)
        page.reload()

    number = sample.all("/candidates")[0]["id"]
    assert finished_run(sample, number)["passed"]
    follow(page, "Releases")
    follow(page, "split-project-note")
    fill(page, Reason="Sound")
    press(page, "Approve")
    press(page, "Start the shadow")
    run_the_agent(until=lambda: len(sample.all(f"/candidates/{number}/shadow")) >= 3)
    expect(page.locator("summary", has_text="How do I run the tests?").first).to_be_visible()
    press(page, "Start the canary")
    run_the_agent(until=lambda: ok(sample.get(f"/candidates/{number}"))["stage"] == "ready")

    follow(page, "Publish…")
    expect(page.get_by_role("heading", name="records/repo_convention/t06-2.md")).to_be_visible()
    old = "records/project_note/t06-2.md"
    sample.commit(put(old, sample.read(old).replace("pytest", "nox")))
    fill(page, Reason="Clean")
    press(page, "Publish")
    expect(page.get_by_role("alert")).to_contain_text("changed after your preview")
    press(page, "Publish")
    assert "nox" in sample.read("records/repo_convention/t06-2.md")

    follow(page, "Roll back…")
    fill(page, Reason="Not after all")
    press(page, "Roll back")
    assert (sample.listing(prefix="records/repo_convention/"), "nox" in sample.read(old)) == ({}, True)
