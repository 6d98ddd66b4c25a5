"""What a token with a prefix may be given, and what it may learn of the rest of the store."""

import html
import io
import re
import zipfile
from itertools import product
from urllib.parse import urlencode

import pytest

from console.api.root import api
from console.web import urls
from memory.ledger.models import Batch, Branch
from tests.support.api import ok, put, refusal, rename

OUTSIDE = "zorblatt"
LINES = "one\ntwo\nthree\nfour\nfive\n"
SEVERAL = {"read_prefixes": ["shared/"], "write_prefixes": ["ada/"]}


@pytest.mark.parametrize(
    ("prefix", "advice"),
    [
        ("users/ada/*", "Write it as users/ada/,"),
        ("users/ada/**/*.md", "Write it as users/ada/,"),
        ("users/{ada,bob}", "Write it as users/,"),
        ("users/ad?", "Write it as users/,"),
        ("users/ada/pref.md", "Write it as users/ada/."),
        ("users/ada/pref.md/", "Write it as users/ada/."),
        ("users/ada/later.TXT", "Write it as users/ada/."),
        ("users/ada ", "space"),
        (".claude/memory", "hidden or excluded"),
        ("node_modules/x", "hidden or excluded"),
    ],
)
def test_a_prefix_that_would_reach_nothing_is_refused_with_the_right_form(make_bench, owner, prefix, advice):
    bench = make_bench({"users/ada/pref.md": "tea"}, patterns=["*.md", "*.txt"])
    for tokens in (bench, bench.server):
        answer = tokens.post("/tokens", name="t", role="agent", prefix=prefix)
        assert refusal(answer) == (422, "invalid_input")
        assert advice in answer.json()["detail"]
    if prefix == prefix.strip():
        assert (
            advice in owner.post(f"/stores/{bench.name}/tokens", {"name": "t", "role": "agent", "prefix": prefix}).text
        )


@pytest.mark.parametrize("prefix", ["users/new", "users/ada.lovelace/", "app/[id]", "archive.md"])
def test_a_folder_may_be_new_or_have_an_unusual_name(make_bench, prefix):
    bench = make_bench({"app/[id]/a.md": "a", "archive.md/a.md": "a"})
    assert ok(bench.post("/tokens", name="t", role="agent", prefix=prefix))["prefix"] == f"{prefix.rstrip('/')}/"


def test_only_an_administrator_learns_that_a_prefix_names_a_file(bench):
    assert bench.as_role("agent").post("/tokens", name="t", role="agent", prefix="a.md").status_code == 403


def write_about_both_folders(bench):
    """Write a history in which every path, text and message about the other folder contains OUTSIDE."""
    theirs, said = f"bob/{OUTSIDE}.md", f"About {OUTSIDE}"
    first = bench.commit(put("ada/a.md", LINES), put("ada/b.md", "b"), put(theirs, OUTSIDE), message=said)
    bench.commit(put("ada/a.md", f"tea\n{LINES}", derived_from=[theirs]), message="Only about Ada")
    ok(bench.post("/tags", name=OUTSIDE))
    # An automatic merge, whose record lists only the file that diverged.
    stale = put("ada/a.md", f"{LINES}tea\n", src_version=first)
    bench.commit(stale, put(theirs, f"{OUTSIDE} 2"), message=said)
    # A review that keeps the head outside, so that the batch has only the file inside.
    clash = bench.held(put("ada/b.md", "tea"), put(theirs, "clash"), src_version=first, message=said)
    keeping = [{"path": theirs, "take": "head"}]
    ok(bench.reviewer.post(f"/proposals/{clash['id']}/resolve", plan=clash["plan"], reason=said, resolutions=keeping))
    bench.put(f"bob/{OUTSIDE}-moving.md", "tea")
    bench.commit(rename(f"bob/{OUTSIDE}-moving.md", "ada/in.md"), message=said)
    bench.commit(rename("ada/in.md", f"bob/{OUTSIDE}-moved.md"), message=said)
    task = bench.start(said, writes="private")
    bench.found(OUTSIDE, task=task)
    bench.commit(put("ada/c.md", "tea"), put(theirs, f"{OUTSIDE} 3"), task=task, message=said)
    ok(bench.post(f"/tasks/{task}/merge", message=said))
    branch = bench.branch(OUTSIDE)
    branch.commit(put("ada/d.md", "tea"), put(theirs, f"{OUTSIDE} 4"), message=said)
    offer = branch.propose(said)
    ok(bench.reviewer.approve(offer))
    ok(bench.post(f"/proposals/{offer['id']}/merge", reason=said))
    bench.held(put("ada/b.md", "clash", derived_from=[theirs]), src_version=first)


def text_of(response):
    """Return the text of a response of httpx or of Django, with a ZIP file unpacked."""
    content = b"".join(response.streaming_content) if getattr(response, "streaming", False) else response.content
    if response.headers.get("content-type") != "application/zip":
        return content.decode()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return str([(name, archive.read(name)) for name in archive.namelist()])


@pytest.mark.slow
@pytest.mark.parametrize("folders", [{"prefix": "ada"}, SEVERAL], ids=["one", "several"])
def test_no_read_tells_a_prefix_token_of_another_folder(bench, folders):
    write_about_both_folders(bench)
    versions = [batch["data_version"] for batch in bench.all("/batches")]
    choices = {
        "version": versions,
        "proposal_id": [proposal["id"] for proposal in bench.all("/proposals", state="any")],
        "task_id": [task["id"] for task in bench.all("/tasks")],
    }
    values = {"q": "tea", "old": versions[-1], "new": versions[0], "after": 0, "state": "any", "standing": "consumed"}
    confined, leaks, answered = bench.as_role("owner", **folders), set(), set()
    for path, operations in api.get_openapi_schema(path_prefix="/")["paths"].items():
        if "get" not in operations or not (route := path.partition("/stores/{store}")[2]):
            continue
        names = [parameter["name"] for parameter in operations["get"]["parameters"]]
        query = {name: values[name] for name in names if name in values}
        variable = next((name for name in names if f"{{{name}}}" in route), "")
        for number in choices.get(variable, [1]):
            for memory in ["ada/a.md", "ada/b.md", "ada/c.md", "ada/d.md", "ada/in.md"] if "path" in names else [None]:
                response = confined.get(route.format_map(dict.fromkeys(names, number)), path=memory, **query)
                answered |= {route} if response.is_success else set()
                leaks |= {route} if OUTSIDE in text_of(response) else set()
    for version in versions:
        for route in ("/reverts", "/restores"):
            leaks |= {route} if OUTSIDE in confined.post(route, data_version=version, dry_run=True).text else set()
    assert answered >= {"/batches", "/history", "/feed", "/blame", "/phrase", "/report", "/proposals/{proposal_id}"}
    assert leaks == set()


@pytest.mark.slow
def test_no_page_tells_a_restricted_user_of_another_folder(bench, log_in):
    write_about_both_folders(bench)
    said, theirs = f"About {OUTSIDE}", f"bob/{OUTSIDE}.md"
    bench.put("bob/draft.md", f"tea {OUTSIDE}")
    bench.commit(rename("bob/draft.md", f"bob/{OUTSIDE}-draft.md"))
    # One revision that both moves a memory in and replaces its text.
    moving = bench.start(writes="private")
    bench.commit(rename(f"bob/{OUTSIDE}-draft.md", "shared/s.md"), task=moving)
    bench.commit(put("shared/s.md", "tea"), task=moving)
    ok(bench.post(f"/tasks/{moving}/merge", message=f"{said}\nand more"))
    bench.put(f"{OUTSIDE}/long.md", "tea " * 200)
    bench.commit(put(f"{OUTSIDE}/long.md", "tea"), message=said)
    bench.branch(f"{OUTSIDE}-gone").put("ada/e.md", "tea")
    ok(bench.delete(f"/branches/{OUTSIDE}-gone"))
    bench.branch("known").commit(put("ada/f.md", "tea"), put(theirs, f"{OUTSIDE} 5"), message=said)
    ok(bench.post("/settings", excludes=[f"{OUTSIDE}-excluded"]))
    agent = bench.as_role("agent", **SEVERAL)
    task = agent.start(writes="private")
    agent.found("tea", task=task)
    agent.commit(put("ada/a.md", "tea"), task=task)
    assert bench.alerts()
    versions = list(Batch.objects.order_by("data_version").values_list("data_version", flat=True))
    numbers = {
        "version": versions,
        "proposal_id": [proposal["id"] for proposal in bench.all("/proposals", state="any")],
        "task_id": [task["id"] for task in bench.all("/tasks")],
        "step_id": [step["id"] for step in bench.all(f"/tasks/{task}/steps")],
    }
    base = f"/stores/{bench.name}/"
    query = {"q": "tea", "name": "md", "old": versions[0], "new": versions[-1], "to": versions[0], "position": 1}
    addresses = [f"{base}files?branch=~{branch.id}" for branch in Branch.objects.all()]
    addresses += [f"{base}{name}?branch=known" for name in ("", "branch", "changes", "files")]
    addresses += [f"{base}restore?{name}={version}" for name in ("undo", "to") for version in versions]
    addresses += [f"{base}memory?path={path}&data_version={versions[1]}" for path in ("ada/in.md", "shared/s.md")]
    addresses += [f"{base}reviews?state={state}" for state in ("merged", "rejected")]
    for pattern in map(str, (pattern.pattern for pattern in urls.store_patterns)):
        names = re.findall(r"<int:(\w+)>", pattern)
        for values in product(*(numbers.get(name, [1]) for name in names)):
            route = re.sub(r"<int:\w+>", "{}", pattern).format(*values)
            addresses.append(f"{base}{route}?{urlencode(query)}")
    for route in ("memory", "history", "blame", "diff", "provenance", "attribution", "edit", "restore"):
        paths = ("ada/a.md", "ada/b.md", "ada/d.md", "ada/in.md", "shared/s.md")
        addresses += [f"{base}{route}?{urlencode(query | {'path': path})}" for path in paths]
    addresses += [f"{base}history?path={path}" for path in ("ada/a.md", "shared/s.md")]
    ada, leaks, shown = log_in("owner", bench.store.id, **SEVERAL), [], ""
    for address in addresses:
        response = ada.get(address, follow=True)
        shown += (text := text_of(response))
        assert response.status_code < 500, address
        leaks += [(address, context) for context in re.findall(f".{{0,80}}{OUTSIDE}", text)[:1]]
    assert leaks == []
    assert all(text in shown for text in ("Only about Ada", "shared/s.md", "also concerns other folders"))
    links = set(re.findall(f'href="({base}[^"#]*)', ada.get(base).text + ada.get(f"{base}changes").text))
    assert [link for link in links if ada.get(html.unescape(link), follow=True).status_code != 200] == []


def test_a_prefix_token_reads_a_message_that_is_only_about_its_folder(bench):
    write_about_both_folders(bench)
    messages = [batch["message"] for batch in bench.as_role("viewer", prefix="ada").all("/batches")]
    assert set(messages) == {"", "Only about Ada"}
    assert f"About {OUTSIDE}" in [batch["message"] for batch in bench.all("/batches", prefix="ada/")]
