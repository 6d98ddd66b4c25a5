"""Takes the README's screenshots from a real server with the demo store."""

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


def main():
    IMAGES.mkdir(exist_ok=True)
    with workplace(keep=False) as (folder, home), sync_playwright() as playwright:
        (root := folder / "support").mkdir()
        subprocess.run([sys.executable, "-m", "tools.demo", root], env=home.env, check=True)
        home.run("user", "create", "operator", "--role", "owner", typed=PASSWORD)
        server = home.serve()
        api = server.api("support")
        eventually(lambda: api.status()["unindexed"] == 0)
        [bad] = (batch["data_version"] for batch in api.all("/batches", actor="summariser"))
        browser = playwright.chromium.launch(executable_path=find_browser())
        for name, screen, theme, language, height in [
            ("overview", "", "light", "en", 640),
            ("batch", f"changes/{bad}?diff=split", "dark", "en", 720),
            ("blame", "blame?path=policies/refunds.md&tag=before-summary", "light", "zh-hans", 640),
            ("session", None, "light", "en", 760),
        ]:
            if screen is None:
                # It is recorded last, so that the overview does not show it.
                screen = f"tasks/{record_session(api, Machine(folder / 'laptop', api, server.url))}"
            page = browser.new_page(viewport={"width": 1200, "height": height}, color_scheme=theme, locale="en-US")
            page.goto(f"{server.url}/stores/support/{screen}")
            log_in(page, "operator")
            page.context.add_cookies([{"name": "pastview_language", "value": language, "url": server.url}])
            page.reload()
            page.screenshot(path=IMAGES / f"{name}.png")
            print(IMAGES / f"{name}.png")


if __name__ == "__main__":
    main()
