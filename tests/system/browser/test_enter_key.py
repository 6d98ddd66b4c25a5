"""Enter in a field never chooses among a form's actions.

The test visits every page of a populated store. It also reads the templates, and fails if one of them has a form with
several buttons that the visit did not meet. In that case, add the state that shows the form to `populate`.
"""

import json
import re
from pathlib import Path

from console.web import urls
from memory.records.sources import as_yaml, plain
from memory.releases.spec.definitions import Gate, Proposed
from tests.support.api import StoreApi, ok, put
from tests.support.browser import fill, press
from tests.support.experiments import bisect
from tests.support.notes import SPLIT, adding_in_place
from tests.support.releases import EXAMPLE, finished_run, to_the_shadow

TEMPLATES = Path(__file__).parents[3] / "templates"
BUTTON = re.compile(r'(?s)<button(?![^>]*type="button").*?</button>|<input type="submit"(?![^>]*"dialog")')
INNERMOST_IF = re.compile(r"(?s){% if ((?:(?!{% if ).)*?){% endif %}")
# These only show the same form again, so Enter may press them.
HARMLESS = {"Preview", "Update the preview"}

# Cancels every submission, and records the button that made it. Returns the buttons' labels of each form with several,
# and marks those forms' fields. The content of <noscript> is shown on request, as a browser without JavaScript does.
PREPARE = """(withNoscript) => {
    if (withNoscript) for (const each of document.querySelectorAll("noscript")) each.outerHTML = each.textContent;
    for (const details of document.querySelectorAll("form details, details:has(form)")) details.open = true;
    const label = (button) => button?.textContent.trim() ?? "";
    window.pressed = [];
    window.onsubmit = (event) => {
        if (event.submitter?.formMethod === "dialog") return;
        event.preventDefault();
        pressed.push(label(event.submitter));
    };
    document.addEventListener("htmx:confirm", (event) => {
        event.preventDefault();
        if (event.detail.triggeringEvent?.submitter?.formMethod === "dialog") pressed.push("sent by htmx");
    });
    return [...document.forms].flatMap((form) => {
        const buttons = [...form.elements].filter((each) => each.type === "submit" && each.formMethod !== "dialog");
        if (buttons.length < 2) return [];
        form.noValidate = true;
        for (const field of form.elements) {
            const takesEnter = field.matches("input:not([type=hidden], [type=submit]), select");
            if (takesEnter && field.checkVisibility({ visibilityProperty: true })) field.classList.add("tried");
        }
        return [buttons.map(label)];
    });
}"""
FOCUS_NEXT = """() => {
    const field = document.querySelector(".tried");
    field?.classList.remove("tried");
    field?.focus();
    return field && (document.activeElement === field ? field.name : "not focused");
}"""


def with_includes(source, above=()):
    def included(match):
        return "" if match[1] in above else with_includes((TEMPLATES / match[1]).read_text(), (*above, match[1]))

    return re.sub(r'{% include "([^"]+)".*?%}', included, source)


def most_buttons(source):
    """Return how many submit buttons a piece of template can show at once. One in a loop counts twice."""

    def fullest_branch(match):
        return max(re.split("{% (?:elif|else)", match[1]), key=lambda branch: len(BUTTON.findall(branch)))

    while INNERMOST_IF.search(source):
        source = INNERMOST_IF.sub(fullest_branch, source)
    return len(BUTTON.findall(re.sub(r"(?s){% for .*?{% endfor %}", r"\g<0>\g<0>", source)))


def forms_with_several_buttons():
    """Yield the name of each such form's template, and the source of its buttons."""
    for path in sorted(TEMPLATES.rglob("*.html")):
        for form in map(with_includes, re.findall(r"(?s)<form.*?</form>", path.read_text())):
            if most_buttons(form) > 1:
                yield str(path.relative_to(TEMPLATES)), "".join(BUTTON.findall(form))


def renders(source, labels):
    """Return whether buttons with these labels can come from this source. A label's count or mark is left out."""
    return all(re.split(r" \d", label)[0].strip("✓ ") in source for label in labels)


def propose_candidates(api):
    """Return a candidate that waits for approval, and one whose canary is paused. Their replay has one case."""
    ok(api.post("/schema", source=(EXAMPLE / "schemas/v1.yaml").read_text()))
    ok(api.post("/traces", traces=[plain(trace) for trace in SPLIT.traces if trace.id == "t33"], write=True))
    case = {"id": "c", "ability": "false_premise", "question": "Any quinces?", "forbid": {"phrases": ["quince"]}}
    gate = dict.fromkeys(Gate.model_fields.keys() - {"latency_noise_ms"})
    for purpose, content in {
        "cases": case,
        "policy": {"version": "p", "gate": gate, "shadow": {"min_reads": 0}},
    }.items():
        ok(api.post(f"/release-files/{purpose}", source=json.dumps(content)))
    evolver, numbers = StoreApi(api.http, "notes", ok(api.post("/tokens", name="e", role="evolver"))["token"]), []
    change, schema, rule = adding_in_place()
    for version in ("v2", "v3"):
        about = {"name": version, "change": change, "rationale": "r", "evidence": ["t33#1"]}
        proposed = about | {"schema": schema | {"version": version}, "transform": {"rules": [rule]}}
        numbers.append(ok(evolver.post("/candidates", source=as_yaml(Proposed.model_validate(proposed))))["id"])
    waiting, paused = numbers
    finished_run(api, waiting)
    to_the_shadow(api, paused)
    ok(api.post(f"/candidates/{paused}/canary"))
    ok(api.post(f"/candidates/{paused}/pause", reason="It fails"))
    return waiting, paused


def populate(api):
    """Fill the store. Return the addresses of all its pages, and of the states that those addresses leave out."""
    old, new = api.put("a.md", "one\n"), api.put("a.md", "two\n")
    api.commit(put("derived.md", "from two", derived_from=["a.md"]))
    task = api.start(writes="private")
    api.commit(put("b.md", "private"), task=task)
    branch = api.branch()
    branch.put("c.md", "proposed")
    approved = branch.propose()
    ok(StoreApi(api.http, "notes", ok(api.post("/tokens", name="r", role="reviewer"))["token"]).approve(approved))
    waiting, paused = propose_candidates(api)
    numbers = {
        "version": new,
        "task_id": task,
        "experiment_id": ok(bisect(api, old, new).found(("a.md", "two", "added")))["id"],
        "proposal_id": api.held(put("a.md", "conflict\n"), put("d.md", "clean"), src_version=old)["id"],
        "candidate_id": paused,
    }
    query = f"path=a.md&q=two&old={old}&new={new}&to={old}&keep=1&root={new}:a.md"
    routes = [
        re.sub(r"<int:(\w+)>", lambda name: str(numbers.get(name[1], 1)), str(each.pattern))
        for each in urls.store_patterns
    ]
    routes += [f"reviews/{approved['id']}", f"releases/{waiting}"]
    pages = [f"/stores/notes/{route}?{query}" for route in routes]
    pages += ["/stores/notes/branch?branch=try", "/stores/notes/mode?mode=observe", "/stores", "/account"]
    pages.append(f"/device?code={ok(api.server.post('/login/code', machine='laptop'))['user_code']}")
    return pages + [f"/server/{each.pattern}" for each in urls.server_patterns]


class Visit:
    def __init__(self, page):
        self.page, self.forms, self.fields, self.chosen = page, [], set(), []

    def press_enter_in_each_field(self):
        for with_noscript in (False, True):
            if with_noscript and not self.page.locator("form noscript").count():
                return
            self.forms += self.page.evaluate(PREPARE, with_noscript)
            while (name := self.page.evaluate(FOCUS_NEXT)) is not None:
                self.fields.add(name)
                self.page.keyboard.press("Enter")
                pressed = self.page.evaluate("pressed.splice(0)")
                self.chosen += [(self.page.url, name, label) for label in pressed if label not in HARMLESS]


def test_enter_never_chooses_an_action(page, console, server):
    visit = Visit(page)
    for address in populate(console):
        # Loading a page takes much longer than fetching it. The header is the same everywhere, so it is tried once.
        main = page.request.get(server.url + address).body().decode(errors="replace").partition("<main")[2]
        if not visit.forms or any(most_buttons(form) > 1 for form in re.findall(r"(?s)<form.*?</form>", main)):
            page.goto(server.url + address)
            visit.press_enter_in_each_field()

    page.goto(f"{server.url}/stores/notes/forget")
    page.get_by_label("Or a phrase").fill("two")
    press(page, "Preview")
    visit.press_enter_in_each_field()
    page.goto(f"{server.url}/stores/notes/edit?path=a.md")
    page.locator("#text").fill("mine\n")
    fill(page, Reason="why")
    console.put("a.md", "theirs\n")
    press(page, "Save 1 file")
    visit.press_enter_in_each_field()

    assert visit.chosen == []
    assert ("reason" in visit.fields, "not focused" in visit.fields) == (True, False)
    met = {label for labels in visit.forms for label in labels}
    assert met >= {"Reject", "Approve", "Resume", "Roll back", "Keep both texts"}
    sources = forms_with_several_buttons()
    assert [name for name, source in sources if not any(renders(source, labels) for labels in visit.forms)] == []

    # The test does notice a form without the guard.
    page.evaluate("document.querySelectorAll('[formmethod=dialog]').forEach((guard) => guard.remove())")
    visit.press_enter_in_each_field()
    assert {label for _address, _name, label in visit.chosen} == {"Keep both texts"}
