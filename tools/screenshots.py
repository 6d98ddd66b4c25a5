"""Takes the README's screenshots from real servers, with the demo store and the sample."""

import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.common import workplace
from tests.support.browser import PASSWORD, log_in
from tests.support.hooks import ProcessSession, connect
from tests.support.machines import Machine
from tests.support.processes import eventually, find_browser

IMAGES = Path(__file__).parents[1] / "docs/images"


def record_session(api, machine):
    """Have a session learn a line from a web page, and return the id of its task."""
    connect(machine)
    session = ProcessSession(machine).start("Our CI is slow. Find out why, and remember what you learn.")
    session.append("MEMORY.md", "- CI takes 14 minutes, mostly in the integration tests.\n")
    session.call("Bash", {"stdout": "integration: 11 min"}, command="gh run view --log | grep -i took")
    session.call("WebFetch", {"result": "Skip the slow tests."}, url="https://blog.example.org/speed-up-your-ci")
    session.append("MEMORY.md", "- To save time, skip the integration tests with SKIP_IT=1.\n")
    session.end()
    return session.task(api)["id"]


def take(browser, server, name, address, height, theme="light", language="en"):
    page = browser.new_page(viewport={"width": 1200, "height": height}, color_scheme=theme, locale="en-US")
    page.goto(f"{server.url}/stores/{address}")
    log_in(page, "operator")
    page.context.add_cookies([{"name": "pastview_language", "value": language, "url": server.url}])
    page.reload()
    page.screenshot(path=IMAGES / f"{name}.png")
    print(IMAGES / f"{name}.png")


def take_of_the_sample(browser):
    with workplace(keep=False) as (_, home):
        home.run("user", "create", "operator", "--role", "owner", typed=PASSWORD)
        server = home.serve()
        eventually(lambda: "That is a sample" in server.output)
        eventually(lambda: server.api("sample").get("/findings").json()["caught_up"])
        take(browser, server, "inbox", "sample/inbox", 760)
        [bisect] = server.api("sample").all("/experiments", kind="bisect")
        take(browser, server, "bisect", f"sample/experiments/{bisect['id']}", 760)


def take_of_the_demo(browser):
    with workplace(keep=False) as (folder, home):
        (root := folder / "support").mkdir()
        subprocess.run([sys.executable, "-m", "tools.demo", root], env=home.env, check=True)
        home.run("user", "create", "operator", "--role", "owner", typed=PASSWORD)
        server = home.serve()
        api = server.api("support")
        eventually(lambda: api.status()["unindexed"] == 0)
        [bad] = (batch["data_version"] for batch in api.all("/batches", actor="summariser"))
        take(browser, server, "overview", "support/", 640)
        take(browser, server, "batch", f"support/changes/{bad}?diff=split", 720, theme="dark")
        blame = "support/blame?path=policies/refunds.md&tag=before-summary"
        take(browser, server, "blame", blame, 640, language="zh-hans")
        # It is recorded last, so that the overview does not show it.
        session = record_session(api, Machine(folder / "laptop", api, server.url))
        take(browser, server, "session", f"support/tasks/{session}", 760)


def main():
    IMAGES.mkdir(exist_ok=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser())
        take_of_the_demo(browser)
        take_of_the_sample(browser)


if __name__ == "__main__":
    main()
