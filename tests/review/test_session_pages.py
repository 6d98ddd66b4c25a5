"""The pages that lead from a line to its session, and the session's timeline."""

import re

import pytest

from tests.support.api import ok, put
from tests.support.forgetting import forget
from tests.support.pages import link_to, plan_of, shown, url
from tests.support.round_trips import statements
from tests.support.sessions import Laptop, event, read, session_of


@pytest.fixture
def laptop(bench):
    bench.put("MEMORY.md", "old\n")
    return Laptop(bench.as_role("agent"))


def page_of(bench, session="s1", **query):
    return url(bench, f"tasks/{session_of(bench, session)['id']}", **query)


def call(tool, text="", name="", **more):
    return event("tool", text, tool=tool, call=name or text, **more)


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text)


def test_the_timeline_shows_each_write_under_its_call_although_writes_arrive_last(bench, laptop, owner):
    events = [
        event("start", "startup", reads=[read("MEMORY.md", "old\n")]),
        event("prompt", "Learn the rules"),
        call("Edit", "MEMORY.md"),
        call("Bash", "make notes", failed=True, result="exit 2"),
        call("WebFetch", name="hidden", withheld=True),
        event("end", "logout"),
        event("start", "resume"),
    ]
    laptop.send(
        *events,
        laptop.edit("loose.md", "loose line\n", edited_at=events[4]["at"]),
        laptop.edit("shell.md", "shell line\n", call="make notes"),
        laptop.edit("MEMORY.md", "old\nedited line\n", call="MEMORY.md"),
    )
    text = shown(owner.get(page_of(bench)))
    assert in_order(
        text,
        *["The session started", "Loaded: MEMORY.md", "Prompt Learn the rules", "Edit MEMORY.md", "edited line"],
        *["Bash call failed make notes", "exit 2", "The file changed while this command ran.", "shell line"],
        *["WebFetch", "did not send the content", "No tool call is known", "loose line"],
        *["The session ended logout", "The session was resumed"],
    ), text
    assert text.count("The file changed") == 2


def test_evidence_is_escaped_and_only_web_addresses_are_links(bench, laptop, owner):
    markup = '"><img src=x>'
    urls = [f"https://example.org/{markup.replace(' ', '')}", "javascript:alert(1)", "data:text/html,x", "//a.example"]
    tool = call(markup, markup, urls=urls, result=f"{markup}\u202e")
    laptop.send(event("start", markup), event("prompt", markup), tool, laptop.edit("a.md", "a"), machine=markup)
    laptop.send(laptop.edit("a.md", "a\nb", session=None, edited_at=tool["at"]), machine=markup, agent=markup)
    page = owner.get(page_of(bench))
    assert re.findall(r'<a href="([^/?#][^:"]*):[^>]*?rel="([^"]*)"', page.text) == [
        ("https", "noopener noreferrer nofollow")
    ]
    assert "javascript:alert(1)" in shown(page)
    assert "U+202E" in shown(page)
    screens = [url(bench, screen, path="a.md") for screen in ("blame", "history", "tasks", "machines")]
    for text in [page.text, *(owner.get(screen).text for screen in screens)]:
        assert not re.search(r'<img ?src=x|href="(javascript:|data:|//)', text)


def test_lines_rows_and_batches_lead_to_their_session_or_say_that_they_have_none(bench, laptop, owner, log_in):
    laptop.send(event("prompt", "Learn"), laptop.edit("u/a.md", "one\n"), event("end"))
    tied = bench.head()
    untied = laptop.edit("u/a.md", "one\ntwo\n", session=None, edited_at="2026-01-02T03:04:05+00:00")
    version = laptop.send(untied)["data_version"]
    bench.commit(put("u/a.md", "one\ntwo\nthree\n"), task=bench.start("By the API"))
    none = "Not tied to a session. Edited on laptop at 2026-01-02 03:04:05 UTC."
    for screen in ("blame", "history"):
        page = owner.get(url(bench, screen, path="u/a.md"))
        assert link_to(page, "Learn") == f"{page_of(bench)}write={tied}&path=u/a.md#write-{tied}"
        assert 'step focused" id="write-' in owner.get(link_to(page, "By the API")).text
        assert shown(page).count("Not tied to a session") == shown(page).count(none) == 1
    assert "Written in the session Learn" in shown(owner.get(url(bench, f"changes/{tied}")))
    assert none in shown(owner.get(url(bench, f"changes/{version}")))
    narrow = log_in("viewer", bench.store.id, read_prefixes=["u/"])
    blame = shown(narrow.get(url(bench, "blame", path="u/a.md")))
    assert ("Learn" in blame, blame.count("Not tied to a session")) == (False, 1)
    assert "ended Learn agent · Claude Code on laptop" in shown(owner.get(url(bench, "tasks", outcome="ended")))
    assert "Latest session on this machine: Learn" in shown(owner.get(url(bench, "machines")))
    assert "Roll back the session…" not in shown(log_in("viewer").get(page_of(bench)))


def test_a_held_write_shows_its_fate_and_its_proposal_leads_back(bench, laptop, owner):
    ok(bench.post("/settings", protected_paths=["rules/"]))
    edits = [laptop.edit(f"rules/{n}.md", f"rule {n}\n", edited_at="2026-01-02T03:04:05Z") for n in range(3)]
    results = laptop.send(event("prompt", "Make rules"), *edits)["results"]
    waiting, rejected, merged = (bench.proposal(result["proposal"]) for result in results)
    assert "Roll back the session…" not in shown(owner.get(page_of(bench)))
    ok(bench.post(f"/proposals/{rejected['id']}/reject", reason="Too strict"))
    ok(bench.resolve(merged, {"path": "rules/2.md", "take": "candidate"}))
    text = shown(owner.get(page_of(bench)))
    assert in_order(text, "Open", "rule 0", "Rejected", "Too strict", "rule 1", "Merged", "rule 2"), text
    preview = shown(owner.get(link_to(owner.get(page_of(bench)), "Roll back the session…")))
    assert f"Make rules Its proposals stay open until someone decides them: #{waiting['id']} quarantine" in preview
    assert "Session: Make rules" in preview
    page = owner.get(url(bench, f"reviews/{waiting['id']}"))
    assert "edited: 2026-01-02 03:04:05 UTC" in shown(page)
    assert f'focused" id="proposal-{waiting["id"]}"' in owner.get(link_to(page, "Make rules")).text


def test_erased_evidence_says_so(bench, laptop, owner):
    laptop.send(event("prompt", "Private matter"), call("Write", "a.md"), laptop.edit("a.md", "secret\n", call="a.md"))
    forget(bench, paths=["a.md"])
    text = shown(owner.get(page_of(bench)))
    assert (text.count("This text was forgotten."), "Private" in text, "secret" in text) == (2, False, False)


def test_a_long_session_opens_at_the_write_with_its_prompt_and_needs_no_more_statements(bench, laptop, owner):
    laptop.send(event("prompt", "First"), laptop.edit("first.md", "a"), laptop.edit("MEMORY.md", "old\nnew\n"))
    few = statements(lambda: owner.get(page_of(bench)))
    calls = [call("Bash", f"step {number}.") for number in range(2000)]
    laptop.send(*calls[:1000])
    laptop.send(event("prompt", "Second"), *calls[1000:1999])
    edits = [laptop.edit(f"{number:02}.md", f"line {number}\n", call="step 1500.") for number in range(12)]
    laptop.send(*edits, laptop.edit("MEMORY.md", "old\nnew\nnewer\n", call="step 1499."))
    address = link_to(owner.get(url(bench, "blame", path="11.md")), "First")
    text = shown(page := owner.get(address))
    parts = ["1,002 earlier steps", "Second", "496 more steps", "step 1496.", "step 1500.", "line 11", "and 2 more"]
    assert in_order(text, *parts, "453 later steps"), text
    assert "step 1495." not in text
    assert statements(lambda: owner.get(address)) <= few
    here = address.partition("?")[0]
    assert "step 1546." in shown(owner.get(here + link_to(page, "453 later")))
    assert "step 1495." in shown(owner.get(here + link_to(page, "496 more")))
    assert "step 999." in shown(owner.get(here + link_to(page, "1,002 earlier")))


def test_a_session_on_a_branch_is_shown_and_rolled_back_there(bench, laptop, owner):
    branched = Laptop(branch := bench.branch())
    branched.send(event("prompt", "Try"), branched.edit("MEMORY.md", "old\nwrong\n"))
    page = owner.get(page_of(bench))
    assert in_order(shown(page), "11old", "addedwrong")
    address = link_to(page, "Roll back the session…")
    assert "were rolled back" not in shown(page)
    owner.post(address, {"plan": plan_of(owner.get(address)), "reason": "why", "apply": "true"})
    assert branch.read("MEMORY.md") == "old\n"
    page = owner.get(page_of(bench))
    assert "were rolled back" in shown(page)
    assert "why" in shown(owner.get(link_to(page, "See the rollback")))


def test_a_write_stays_under_its_own_call_if_the_model_repeats_the_ids_of_calls(bench, laptop, owner):
    for turn in ("first", "second"):
        edit = laptop.edit(f"{turn}.md", f"{turn} line\n", call="call_0")
        laptop.send(event("prompt", f"The {turn} turn"), call("write", f"{turn}.md", "call_0"), edit)
    text = shown(owner.get(page_of(bench)))
    assert in_order(text, "Prompt The first turn", "first line", "Prompt The second turn", "second line"), text


def test_a_line_that_was_merged_from_a_branch_leads_to_its_write(bench, laptop, owner):
    branched = Laptop(branch := bench.as_role("agent").branch())
    written = branched.send(event("prompt", "Learn"), branched.edit("MEMORY.md", "old\nnew\n"))["data_version"]
    ok(bench.resolve(bench.proposal(branch.propose()["id"])))
    address = link_to(owner.get(url(bench, "blame", path="MEMORY.md")), "Learn")
    assert f'focused" id="write-{written}"' in owner.get(address).text


def test_a_reader_of_one_folder_learns_nothing_else_of_a_wider_session(bench, laptop, log_in):
    ok(bench.post("/settings", protected_paths=["shared/held.md"]))
    edits = [laptop.edit(path, "a\n", call="c") for path in ("shared/a.md", "okapi/b.md", "shared/held.md")]
    written, _, held = laptop.send(event("prompt", "okapi"), call("Bash", "okapi", "c"), *edits)["results"]
    version, proposal = written["data_version"], held["proposal"]
    token, user = bench.as_role("owner", prefix="shared"), log_in("owner", bench.store.id, read_prefixes=["shared/"])
    routes = ("/machines", "/tasks/export", f"/batches/{version}", f"/proposals/{proposal}")
    screens = ("blame", "history", "machines", f"changes/{version}", f"reviews/{proposal}")
    answers = [
        *map(token.get, routes),
        *(token.get(route, path="shared/a.md") for route in ("/history", "/blame", "/provenance")),
        *(user.get(url(bench, screen, path="shared/a.md")) for screen in screens),
    ]
    assert {(answer.status_code, "okapi" in answer.text) for answer in answers} == {(200, False)}
