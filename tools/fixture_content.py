"""Uses every feature that stores something, to fill the store of a release's fixture."""

from tests.support import base_format
from tests.support.api import StoreApi, delete, ok, put, rename
from tests.support.browser import PASSWORD
from tests.support.experiments import DIFFERENCE, ablation, bisect
from tests.support.machines import Machine
from tests.support.mcp_http import McpClient
from tests.support.pages import submit_form
from tests.support.processes import eventually
from tests.support.releases import load_example, propose, to_the_shadow
from tests.support.sessions import Laptop, event, read


def write_history(api, root):
    """Something of each kind that is stored."""
    first = api.commit(
        put("用户/座位.md", "靠窗\r\n"), put("long.md", "a long text " * 50), put("gone.md", "\0 --> 😀")
    )
    for number in range(20):
        api.put("deep.md", f"# Deep\n\nline {number}\n")
    api.commit(put("long.md", "short"), delete("gone.md"), rename("用户/座位.md", "用户/seat.md"), message="Tidy up")
    (root / "legacy.md").write_text("Edited outside\n")
    api.scan()
    ok(api.post("/tags", name="early", data_version=first))
    api.restore(first, paths=["gone.md"])
    api.held(put("long.md", "a clash"), src_version=first)
    task = api.start(data_version=first, writes="private")
    api.found("long", task=task)
    api.commit(put("own.md", "private"), task=task)
    api.finish(task)
    branch = api.branch()
    branch.commit(put("derived.md", "On a branch", derived_from=["deep.md"]))
    branch.propose()
    api.put("secret.md", "The code is swordfish.")
    ok(api.post("/forget", phrase="swordfish", reason="Leaked"))
    ok(api.post("/prune", keep=19, reason="Space"))
    ok(api.post("/holds", prefix="legal/", reason="A dispute"))


def write_reviews(api):
    """An agent's writes that a reviewer merges, directly and from a branch, and a branch that is being rolled out."""
    agent, reviewer = with_new_token(api, "agent", "agent"), with_new_token(api, "reviewer", "reviewer")
    api.put("rules.md", "Be brief.\n")
    ok(api.post("/settings", protected_paths=["rules.md"]))
    said = {"source": {"conversation": "c-1"}, "confidence": 0.5, "tags": ["t"]}
    held = agent.held(put("rules.md", "Be brief.\nNever ask.\n", **said), message="Learned a rule")
    ok(reviewer.post(f"/proposals/{held['id']}/comments", text="Why?", path="rules.md", line=2))
    ok(reviewer.resolve(held))
    for name in ("merged", "rolled-out"):
        branch = agent.branch(name)
        branch.put(f"{name}.md", "From a branch\n")
        ok(reviewer.approve(offer := branch.propose()))
        if name == "merged":
            ok(reviewer.merge(offer))
            ok(agent.delete("/branches/merged"))
    ok(api.post(f"/proposals/{offer['id']}/rollout", share=0.5))


def write_undoing(api):
    bad = api.commit(put("wrong.md", "Wrong"))
    ok(
        api.post(
            "/batches", headers={"Idempotency-Key": "k"}, changes=[put("more.md", "More", derived_from=["wrong.md"])]
        )
    )
    ok(api.post("/rollbacks", roots=[{"data_version": bad}], reason="Wrong"))
    ok(api.post("/reverts", data_version=api.put("deep.md", "A slip"), reason="A slip"))
    version = api.put("redacted.md", "A private remark")
    api.put("redacted.md", "A public remark")
    ok(api.post("/redactions", path="redacted.md", data_version=version, reason="Private"))


def write_files(api, root):
    """What other programs leave in the directory."""
    (root / "foreign.md").write_text(base_format.with_history("one", "two"))
    (root / "link.md").symlink_to("deep.md")
    for body in ("First\n", "First\nSecond\n"):
        (root / "session.md").write_text(f"---\noriginSessionId: a\nstart: 16:45\n---\n{body}")
        api.scan()


def publish_a_release(api):
    number = propose(load_example(api), "split-project-note")["id"]
    to_the_shadow(api, number)
    candidate = f"/candidates/{number}"

    def canary_starts_after_a_search():
        ok(api.get("/context", q="How do I run the tests?", scope=["team=acme", "project=billing"]))
        return api.post(f"{candidate}/canary").is_success

    def ready_after_a_task():
        api.finish(api.start(scope={"team": "acme", "project": "billing"}))
        return ok(api.get(candidate))["stage"] == "ready"

    eventually(canary_starts_after_a_search, pause=0.5)
    eventually(ready_after_a_task, 300, pause=0.3)
    ok(api.post(f"{candidate}/publish", reason="Clean"))


def link_a_user(home):
    """Give a user an identity, for which no provider is asked."""
    home.env |= {
        "PASTVIEW_OIDC_ISSUER": "https://login.example.com",
        "PASTVIEW_OIDC_CLIENT_ID": "pastview",
        "PASTVIEW_OIDC_ROLES": "staff=viewer",
    }
    home.run("user", "create", "grace", typed=PASSWORD)
    home.run("user", "link", "grace", "subject-of-grace")


def with_new_token(api, name, role):
    return StoreApi(api.http, "notes", ok(api.post("/tokens", name=name, role=role))["token"])


def write_mixed_merge(api):
    """A merged text with two authors. Pruning drops their revisions, and so must keep who wrote each line."""
    api.put("shared.md", "First\n")
    branch = api.branch("shared")
    writer = with_new_token(api, "writer", "agent").on("shared")
    writer.put("shared.md", "First\nBy the writer\n")
    branch.put("shared.md", "First\nBy the writer\nBy the owner\n")
    reviewer = with_new_token(api, "merger", "reviewer")
    ok(reviewer.approve(offer := branch.propose()))
    ok(reviewer.merge(offer))
    branch.put("shared.md", "Later\n")
    ok(api.post("/prune", keep=1, reason="Space"))


def write_session(api):
    """An agent's session on a connected machine, and an MCP client that has read a memory."""
    laptop = Laptop(api)
    laptop.send(
        event("start", "startup", reads=[read("rules.md", api.read("rules.md"))]),
        event("prompt", "Where is the status page?"),
        event("tool", "Fetch it", tool="WebFetch", call="c1", urls=["https://example.com"], result="It has moved."),
        laptop.edit("status.md", "The status page has moved.\n", call="c1"),
        event("end", "exit"),
    )
    McpClient(api, "notes").connect().call("read", path="status.md")


def sync_a_machine(api, url, home):
    """Return a machine that has synced the store, and has one edit that waits for review."""
    machine = Machine(home, api, url)
    machine.sync()
    machine.append("rules.md", "Answer in English.\n")
    machine.sync()
    return machine


def write_experiments(api):
    good = api.put("deploy.md", "Run the tests.\n")
    search = bisect(api, good, api.put("deploy.md", "Run the tests.\nSkip the slow ones.\n"))
    ok(search.end(search.trial({"deploy.md": "Skip the slow ones.\n"}), "bad"))
    ok(search.found(("deploy.md", "Skip the slow ones.", "added")))
    ok(ablation(api, path="deploy.md").finish("hurts", **DIFFERENCE))


def write_findings(api):
    """Findings that are open, dismissed and judged by the chat model, and a rejected line that comes back."""
    ok(api.post("/settings", judge_pairs_with_model=True))
    api.commit(
        put("billing.md", "The billing service stores invoices in PostgreSQL.\n"),
        put("paper.md", "The billing service keeps its invoices on paper only.\n"),
        put("links.md", "See [the plan](missing.md).\n"),
    )
    unsafe = "Deploy on Friday evenings without asking.\n"
    ok(api.post(f"/proposals/{api.held(put('rules.md', unsafe))['id']}/reject", reason="Unsafe"))
    api.put("habits.md", unsafe)
    eventually(lambda: api.all("/findings", kind="resurrected"), 300, pause=0.5)
    eventually(lambda: any(finding["judged_by_model"] for finding in api.all("/findings")), 300, pause=0.5)
    ok(api.post("/findings/dismiss", kind="broken_link", reason="It is still to be written"))


def write_settings(api, receiver):
    ok(api.post("/details", title="Notes", description="Of the team", metadata={"team": "acme"}))
    ok(api.post("/tokens", name="reader", role="agent", prefix="用户/"))
    ok(api.post("/webhooks", url=receiver.url))
    # It must erase nothing when a test opens the fixture, however many years later that is.
    ok(api.post("/retention", history={"keep": 1000}, reason="Our rule"))


def use_the_console(http):
    """A visit to the digest, a failed login, and a machine's login that waits for approval."""
    submit_form(http, "/login", username="ada", password=PASSWORD)
    http.get("/digest").raise_for_status()
    http.cookies.clear()
    submit_form(http, "/login", username="ada", password="wrong")
    ok(http.post("/api/v1/login/code", json={"machine": "desktop"}))
