"""Every screen, with axe-core's rules for WCAG 2.2 AA, dark and narrow and then light. The languages take turns."""

import re
from itertools import cycle

from playwright.sync_api import expect

from console.web import urls
from tests.support.accessibility import faults, faults_in_both_looks
from tests.support.api import StoreApi, delete, ok, put
from tests.support.browser import fill, open_menu, press
from tests.support.experiments import DIFFERENCE, ablation, bisect
from tests.support.releases import load_example, propose, to_the_shadow

NO_PAGES = "health services dismiss stop tree jump export raw export_report export_audit export_tasks run_package"
LONG = "用户/" + "a-long-name-without-spaces" * 3 + ".md"


def test_no_screen_has_a_serious_violation(page, console, server):
    body = "# Title\n\n[A link](b.md) and `code`\n\n" + "filler\n" * 40
    old = console.commit(
        put(LONG, f'{body}靠窗 window\n\n<!-- MEMORY_FIELDS\n{{"a": 1}}\n-->'), put("b.md", "b" * 300), put("c.md", "c")
    )
    bad = console.commit(
        put(LONG, f'{body}靠门 aisle\n\n<!-- MEMORY_FIELDS\n{{"a": 2}}\n-->'), put("b.md", "b"), delete("c.md")
    )
    console.commit(put("b.md", "later"), put("bad.md", "<!-- MEMORY_FIELDS\n{\n-->"))
    console.commit(*(put(f"hidden/{number}.md", "a \u202eb") for number in range(4)))
    ok(console.post("/tags", name="release", data_version=old))
    ok(console.post("/tokens", name="planner", role="agent", days=1))
    task = console.start(LONG, data_version=old, group="g", writes="private")
    console.found("title", task=task)
    console.commit(put("b.md", "private"), task=task)
    console.finish(task, labels=["hard"], score=0.5)
    rejected = console.held(put("b.md", "rejected"), src_version=old)["id"]
    ok(console.post(f"/proposals/{rejected}/reject", reason="why"))
    numbers = {"version": bad, "task_id": task, "step_id": console.all(f"/tasks/{task}/steps")[0]["id"]}
    numbers["proposal_id"] = console.held(put(LONG, body + "middle\n"), put("n.md", "n"), src_version=old)["id"]
    branch = console.branch(data_version=old)
    branch.commit(put("derived.md", "from the title", derived_from=[LONG], tags=["t"], confidence=0.5))
    offer = branch.propose()
    ok(console.post(f"/proposals/{offer['id']}/comments", text="Why?", path="derived.md", line=1))
    ok(StoreApi(console.http, "notes", ok(console.post("/tokens", name="r", role="reviewer"))["token"]).approve(offer))
    ok(console.post(f"/proposals/{offer['id']}/rollout", share=0.1))
    ok(ablation(console, proposal=offer["id"]).finish("hurts", **DIFFERENCE))
    run = bisect(console, old, bad)
    for version, verdict in ((old, "good"), (bad, "bad")):
        ok(run.end(run.trial(stage="ends", data_version=version), verdict))
    numbers["experiment_id"] = ok(run.found((LONG, "靠门 aisle", "added"), (LONG, "靠窗 window", "removed")))["id"]
    ok(console.post("/holds", prefix="legal/", reason="why"))
    console.commit(put("derived.md", "from the title", derived_from=[LONG], source={"tool": "t"}))
    numbers["candidate_id"] = propose(load_example(console), "split-project-note")["id"]
    to_the_shadow(console, numbers["candidate_id"])
    query = f"standing=consumed&path={LONG}&q=title&old={old}&new={bad}&to={old}&keep=1"
    special = {"mode": "mode=observe", "travel": "", "deferred_diff": "old=2&new=5", "files": "status=any", "audit": ""}
    special |= {"branch": "branch=try", "inbox": "opened=hidden_text", "redact": f"path=b.md&version={bad}"}
    screens = [
        re.sub(r"<int:(\w+)>", lambda name: str(numbers[name[1]]), f"/stores/notes/{pattern.pattern}?")
        + special.get(pattern.name, query)
        for pattern in urls.store_patterns
        if pattern.name not in NO_PAGES.split()
    ]
    screens += [f"/stores/notes/diff?{query}&diff=split&data_version={bad}", "/stores/notes/memory?path=absent.md"]
    screens += [
        f"/stores/notes/reviews/{rejected}",
        f"/stores/notes/reviews/{offer['id']}",
        "/stores/notes/files?branch=try",
        "/stores",
        "/digest",
        "/search?q=title",
        "/account",
        "/account/tokens",
        "/device",
        "/server/users",
        "/server/add-store",
        "/server/audit",
        "/nothing",
        "/login",
    ]

    found = {}
    page.goto(f"{server.url}/stores/notes/edit?path=b.md")
    page.locator("#text").fill("mine")
    console.put("b.md", "theirs")
    fill(page, Reason="why")
    press(page, "Save 1 file")
    open_menu(page, "Time travel")
    expect(page.get_by_role("slider")).to_be_visible()
    found["an edit conflict, and the time control"] = faults_in_both_looks(page)
    page.on("dialog", lambda question: question.accept())
    for screen, language in zip(screens, cycle(["en", "zh-hans"])):
        page.context.add_cookies([{"name": "pastview_language", "value": language, "url": server.url}])
        page.goto(server.url + screen)
        found[screen] = faults_in_both_looks(page)
    assert {screen: listed for screen, listed in found.items() if listed} == {}
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert "button-name" in str(faults(page))
