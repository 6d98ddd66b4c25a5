"""One walk over every route of the console and the API, as everyone who could ask."""

import re
from itertools import count

from django.test import Client

from console.api.root import api
from console.web import urls
from memory.access.models import AuditEntry, Token
from memory.access.users import create_user
from tests.support.api import StoreApi, ok, put
from tests.support.bench import OPERATOR
from tests.support.experiments import DIFFERENCE, DIGEST, ablation, request_to_start
from tests.support.findings import check_all, random_token
from tests.support.pages import for_file

ROLES = ["viewer", "agent", "reviewer", "evolver", "runner", "owner"]
SERVER_OWNER = {"server owner"}
OWNERS = {"owner", *SERVER_OWNER}
WRITERS = {"agent", *OWNERS}
REVIEWERS = {"reviewer", *OWNERS}
READERS = {*ROLES, *SERVER_OWNER} - {"runner"}
EVOLVERS, RUNNERS = {"evolver", *OWNERS}, {"runner", *OWNERS}
BUT_AGENTS = (READERS | RUNNERS) - {"agent"}
# These pass the check of rights, and are then refused for the state of the store or the candidate.
IN_THE_WRONG_STATE = ("POST /stores/{store}/schema", "POST /stores/{store}/consolidations")
# Owners' tokens that may write the folder of the test's memory: with that prefix, and with lists of folders.
WITHIN = {"own prefix", "own folders"}
# The same, and two for other folders: all get an answer, about their own folders.
ELSEWHERE = {"other prefix", "other folders"}
CONFINED = WITHIN | ELSEWHERE
OWN_FOLDERS = {"read_prefixes": ["shared/"], "write_prefixes": ["d/"]}
OTHER_FOLDERS = {"read_prefixes": ["shared/"], "write_prefixes": ["e/"]}
# An owner's token that is confined to a branch, which has the test's memory.
ON_BRANCH = {"branch"}
# The token that starts the experiments which only their starter may add to.
STARTER = {"own prefix"}
PATH = {"path": "d/a.md"}
CANDIDATE = "{name: c, change: change_policy, rationale: r, schema: {version: v2, parent: v1}}"
CSP = re.compile(r"default-src 'none'; script-src 'self'; style-src 'self';(?!.*unsafe)")


def store_routes(version, replaced):
    """For each route: how to call it, and who may."""
    dry = {"dry_run": True}
    return {
        "GET /status": ({}, READERS | CONFINED),
        "GET /memories": ({}, READERS | CONFINED),
        "GET /memory": (PATH, READERS | WITHIN),
        "GET /texts": ({}, READERS | CONFINED),
        "GET /grep": ({"q": "secret"}, READERS | CONFINED),
        "GET /raw": (PATH, READERS | WITHIN),
        "GET /history": (PATH, READERS | WITHIN),
        "GET /blame": (PATH, READERS | WITHIN),
        "GET /diff": (PATH | {"old": 1, "new": version}, READERS | WITHIN),
        "GET /phrase": ({"q": "secret"}, READERS | CONFINED),
        "GET /report": ({"q": "secret"}, READERS | CONFINED),
        "GET /search": ({"q": "secret"}, READERS | CONFINED),
        "GET /compare": ({"old": "1"}, READERS | CONFINED),
        "GET /digest": ({}, READERS | CONFINED),
        "GET /activity": ({}, READERS | CONFINED),
        "GET /export": ({}, READERS | CONFINED),
        "GET /reach": ({}, READERS | CONFINED),
        "GET /alerts": ({}, READERS | CONFINED),
        "GET /findings": ({}, READERS | CONFINED),
        "GET /tags": ({}, READERS | CONFINED),
        "GET /batches": ({}, READERS | CONFINED),
        "GET /batches/{version}": ({}, READERS | WITHIN),
        "POST /batches": ({"changes": [PATH | {"op": "put", "text": "secret"}]}, WRITERS | WITHIN),
        "POST /folder-sync": ({"machine": "m"}, READERS | CONFINED),
        "POST /folder-sync/forgotten": ({"forgetting": 0, "texts": []}, READERS | CONFINED),
        "GET /machines": ({}, READERS | CONFINED),
        "DELETE /machines/{machine_id}": ({}, OWNERS),
        "GET /feed": ({"after": 0}, READERS | CONFINED),
        "GET /attribution": (PATH, READERS | WITHIN),
        "GET /attribution/tasks": (PATH | {"standing": "consumed"}, READERS | WITHIN),
        "GET /tasks": ({}, READERS | CONFINED),
        "GET /tasks/export": ({}, READERS | CONFINED),
        "POST /tasks": ({"name": "t"}, WRITERS | CONFINED),
        "GET /tasks/{task_id}": ({}, READERS | WITHIN),
        "GET /tasks/{task_id}/steps": ({}, READERS | WITHIN),
        "GET /tasks/{task_id}/steps/{step_id}/rerun": ({}, READERS | WITHIN),
        "POST /tasks/{task_id}/reads": ({"reads": []}, WRITERS | WITHIN),
        "POST /tasks/{task_id}/merge": ({}, WRITERS | WITHIN),
        "POST /tasks/{task_id}/finish": ({"outcome": "success"}, WRITERS | WITHIN),
        "DELETE /tasks/{task_id}": ({}, OWNERS | WITHIN),
        "GET /experiments": ({}, READERS | CONFINED),
        "POST /experiments": (request_to_start("ablation", version, subject=PATH), WRITERS | WITHIN),
        "GET /experiments/{experiment_id}": ({}, READERS | WITHIN),
        "GET /experiments/{experiment_id}/trials": ({}, READERS | WITHIN),
        "POST /experiments/{experiment_id}/trials": ({"stage": "with", "digest": DIGEST, "data_version": 1}, STARTER),
        "POST /experiments/{experiment_id}/trials/{trial_id}/finish": ({"verdict": "good", "seconds": 1}, STARTER),
        "POST /experiments/{experiment_id}/finish": ({"conclusion": "inconclusive"}, STARTER),
        "POST /experiments/{experiment_id}/remove-lines": (dry, OWNERS | WITHIN),
        "DELETE /experiments/{experiment_id}": ({}, OWNERS | WITHIN),
        "GET /proposals": ({}, READERS | CONFINED),
        "GET /proposals/{proposal_id}": ({}, READERS | WITHIN),
        "POST /proposals/{proposal_id}/resolve": (
            {"reason": "r", "resolutions": [PATH | {"take": "head"}]},
            REVIEWERS | WITHIN,
        ),
        "POST /proposals/{proposal_id}/reject": ({"reason": "r"}, REVIEWERS | WITHIN),
        "GET /proposals/{proposal_id}/search": ({"q": "secret"}, READERS | WITHIN),
        "POST /proposals/{proposal_id}/comments": ({"text": "t"}, WRITERS | REVIEWERS | WITHIN),
        "POST /proposals/{proposal_id}/approve": ({}, REVIEWERS | WITHIN),
        "POST /proposals/{proposal_id}/merge": ({"reason": "r"}, WRITERS | REVIEWERS | WITHIN),
        "POST /proposals/{proposal_id}/rollout": ({"share": 0}, OWNERS),
        "POST /proposals/{proposal_id}/rollout/withdraw": ({"reason": "r"}, OWNERS),
        "POST /proposals": ({"branch": "b", "message": "m"}, WRITERS),
        "GET /rollouts": ({}, READERS),
        "GET /branches": ({}, READERS | CONFINED),
        "POST /branches": ({}, WRITERS | CONFINED),
        "DELETE /branches/{name}": ({}, OWNERS),
        "POST /syncs": ({"branch": "b"}, WRITERS),
        "GET /provenance": (PATH, READERS | WITHIN),
        "GET /revisions/search": ({"q": "secret"}, READERS | CONFINED),
        "POST /rollbacks": (dry | {"roots": [PATH]}, OWNERS),
        "POST /forget": (dry | {"paths": ["d/a.md"]}, OWNERS),
        "POST /redactions": (dry | PATH | {"data_version": replaced}, OWNERS),
        "POST /details": ({}, OWNERS),
        "POST /archive": ({"archived": False}, OWNERS),
        "GET /forget/receipts": ({}, OWNERS),
        "GET /holds": ({}, OWNERS),
        "POST /holds": ({"prefix": "d/", "reason": "r"}, OWNERS),
        "DELETE /holds/{hold_id}": ({}, OWNERS),
        "GET /schema": ({}, READERS | CONFINED),
        "POST /schema": ({"source": "version: v9"}, OWNERS),
        "GET /context": ({"q": "secret"}, READERS | CONFINED),
        "GET /traces": ({}, READERS | RUNNERS),
        "GET /traces/{name}": ({}, READERS | RUNNERS),
        "POST /traces": ({"traces": []}, WRITERS),
        "POST /tasks/{task_id}/trace": ({}, WRITERS),
        "GET /release-files/{purpose}": ({}, RUNNERS),
        "POST /release-files/{purpose}": ({"source": ""}, OWNERS),
        "GET /candidates": ({}, BUT_AGENTS),
        "POST /candidates": ({"source": CANDIDATE}, EVOLVERS),
        "GET /candidates/{candidate_id}": ({}, BUT_AGENTS),
        "GET /candidates/{candidate_id}/shadow": ({}, BUT_AGENTS - {"runner"}),
        "POST /candidates/{candidate_id}/runs": ({}, RUNNERS),
        "POST /candidates/{candidate_id}/approve": ({"run": 1, "reason": "r"}, OWNERS),
        **{f"POST /candidates/{{candidate_id}}/{act}": ({}, OWNERS) for act in ("shadow", "canary")},
        **{
            f"POST /candidates/{{candidate_id}}/{act}": ({"reason": "r"}, OWNERS)
            for act in ("reject", "pause", "publish", "rollback")
        },
        "GET /runs/{run_id}": ({}, BUT_AGENTS),
        "GET /runs/{run_id}/package": ({}, RUNNERS),
        "POST /generator": ({}, EVOLVERS),
        "POST /consolidations": ({}, EVOLVERS),
        "POST /scan": ({}, WRITERS | CONFINED),
        "POST /tags": ({"name": "t"}, WRITERS),
        "DELETE /tags/{name}": ({}, OWNERS),
        "POST /restores": (dry | {"data_version": 1, "paths": ["d/a.md"]}, OWNERS | WITHIN),
        "POST /reverts": (dry | {"data_version": version}, OWNERS | WITHIN),
        "POST /alerts/{alert_id}/restore": (dry, OWNERS | WITHIN),
        "POST /alerts/{alert_id}/dismiss": ({}, OWNERS | WITHIN),
        "POST /findings/dismiss": ({"kind": "duplicate", "reason": "r"}, OWNERS | CONFINED),
        "POST /findings/{finding_id}/dismiss": ({"reason": "r"}, OWNERS | WITHIN),
        "POST /findings/{finding_id}/reopen": ({}, OWNERS | WITHIN),
        "POST /upgrade": (dry, OWNERS | CONFINED),
        "POST /search/settings": ({"history_vectors": True}, OWNERS),
        "POST /mode": (dry | {"mode": "observe"}, OWNERS),
        "POST /directory": (dry | {"action": "rewrite"}, OWNERS),
        "POST /verify": ({}, OWNERS),
        "POST /prune": (dry | {"keep": 1}, OWNERS),
        "GET /retention": ({}, OWNERS),
        "POST /retention": (dry, OWNERS),
        "GET /settings": ({}, OWNERS),
        "POST /settings": ({}, OWNERS),
    }


def administration_routes(allowed, chain, hook):
    """A store has these, and so has the server."""
    return {
        "GET /audit": ({}, allowed),
        "GET /audit/export": ({}, allowed),
        "GET /audit/head": ({}, allowed),
        "POST /audit/check": ({"chain": chain, "sequence": 1, "hash": ""}, allowed),
        "GET /tokens": ({}, allowed),
        "POST /tokens": ({"name": "t", "role": "viewer"}, allowed),
        "DELETE /tokens/{token_id}": ({}, allowed),
        "POST /roles": ({"username": "grace", "role": None}, allowed),
        "GET /webhooks": ({}, allowed),
        "POST /webhooks": ({"url": hook}, allowed),
        "POST /webhooks/{webhook_id}": ({"include_text": True}, allowed),
        "POST /webhooks/{webhook_id}/test": ({}, allowed),
        "DELETE /webhooks/{webhook_id}": ({}, allowed),
    }


def new_candidate(bench):
    ok(bench.post("/schema", source="version: v1"))
    ok(bench.post("/traces", traces=[{"id": "t", "time": "2026-01-01", "events": [{"type": "review", "text": "t"}]}]))
    for purpose in ("cases", "validation"):
        ok(bench.post(f"/release-files/{purpose}", source=""))
    candidate = ok(bench.as_role("evolver").post("/candidates", source=CANDIDATE))
    return {"candidate_id": candidate["id"], "run_id": candidate["run"]["id"], "purpose": "cases"}


def new_task(confined):
    task = confined.start(writes="private")
    confined.found("secret", task=task)
    return {"task_id": task, "step_id": confined.all(f"/tasks/{task}/steps")[0]["id"]}


def new_experiment(starter, *, finished=True):
    run = ablation(starter, **PATH, text="secret")
    trial = run.trial()
    if finished:
        ok(run.finish("hurts", **DIFFERENCE))
    return {"experiment_id": run.id, "trial_id": trial["id"]}


class Subjects:
    """Makes afresh what a call uses up. Returns the names in its address, and more arguments."""

    def __init__(self, bench, hook, starter):
        self.hook, self.starter = hook, starter
        self.bench, self.author = bench, bench.as_role("agent", prefix="d")
        self.names = map(str, count())
        self.branch = bench.as_role("agent").branch("b")
        self.branch.put("d/b.md", "b")
        self.offer = self.branch.propose()
        ok(bench.approve(self.offer))

    def of(self, route):
        bench, names, arguments = self.bench, {"name": "t"}, {}
        if route.startswith("DELETE"):
            name = f"n{next(self.names)}"
            ok(bench.post("/branches" if "branches" in route else "/tags", name=name))
            names = {"name": name, "token_id": ok(bench.post("/tokens", name="doomed", role="viewer"))["id"]}
            names["hold_id"] = ok(bench.post("/holds", prefix="x/", reason="r"))["id"]
        if "{machine_id}" in route:
            ok(self.author.post("/folder-sync", machine="doomed"))
            names["machine_id"] = bench.all("/machines", name="doomed")[0]["id"]
        if "{finding_id}" in route:
            names["finding_id"] = bench.all("/findings", kind="secret", state="any")[0]["id"]
        if "{webhook_id}" in route:
            names["webhook_id"] = ok((bench if "{store}" in route else bench.server).post("/webhooks", url=self.hook))[
                "id"
            ]
        if "{task_id}" in route:
            names |= new_task(self.author)
            if route.endswith("/trace"):
                bench.finish(names["task_id"])
        if "{experiment_id}" in route:
            names |= new_experiment(self.starter, finished=route.endswith("/remove-lines"))
        if "/rollout" in route and "{proposal_id}" in route:
            ok(bench.post(f"/proposals/{self.offer['id']}/rollout", share=0))
            names["proposal_id"] = self.offer["id"]
        elif route.endswith(("{proposal_id}/approve", "{proposal_id}/merge")):
            proposal = self.author.held(put("d/protected.md", next(self.names)))
            ok(bench.approve(proposal))
            names["proposal_id"] = proposal["id"]
            arguments = {"result": proposal["result"]} if "approve" in route else {}
        elif "{proposal_id}" in route:
            proposal = new_proposal(self.author)
            names["proposal_id"] = proposal["id"]
            arguments = {"plan": proposal["plan"]} if "resolve" in route else {}
        elif route.endswith("/branches") and route.startswith("POST"):
            arguments = {"name": next(self.names)}
        return names, arguments


def first_version(bench):
    return bench.history("d/a.md")[-1]["data_version"]


def new_proposal(confined):
    return confined.held(put("d/a.md", "clash"), src_version=1)


def reaches_from_a_branch(route):
    method, path = route.replace("/stores/{store}/", "/").split()
    if "{task_id}" in path or "{proposal_id}" in path:
        return False
    reads = "memories memory raw history blame diff phrase report search compare activity export batches feed status"
    reads += " attribution tasks proposals branches provenance revisions stores schema context machines digest"
    reads += " texts grep"
    writes = "batches folder-sync tasks proposals syncs restores reverts rollbacks"
    return path.split("/")[1] in (reads if method == "GET" else writes).split()


def walk_the_api(bench, other, version, alert, release, new_root, hook):
    of_store = (
        store_routes(version, first_version(bench))
        | administration_routes(OWNERS, bench.store.id, hook)
        | {"GET /roles": ({}, OWNERS)}
    )
    of_server = administration_routes(SERVER_OWNER, 0, hook) | {
        "GET /stores": ({}, READERS | RUNNERS | CONFINED | {"other store"}),
        "GET /digest": ({}, READERS | RUNNERS | CONFINED | {"other store"}),
        "GET /search": ({"q": "secret"}, READERS | RUNNERS | CONFINED | {"other store"}),
        "GET /stores/{store}": ({}, READERS | CONFINED | ON_BRANCH),
        "POST /stores": ({"root": str(new_root)}, SERVER_OWNER),
        "GET /users": ({}, SERVER_OWNER),
        "POST /users": ({"username": "doomed", "password": "correct horse"}, SERVER_OWNER),
        "DELETE /users/{username}": ({}, SERVER_OWNER),
        "DELETE /login/token": ({}, set()),
    }
    routes = of_server | {route.replace(" /", " /stores/{store}/"): call for route, call in of_store.items()}
    documented = api.get_openapi_schema(path_prefix="/")["paths"]
    public = {"POST /login/code", "POST /login/token"}
    assert {*routes, *public} == {f"{method.upper()} {path}" for path in documented for method in documented[path]}
    assert public == {
        f"{m.upper()} {p}" for p in documented for m in documented[p] if "security" not in documented[p][m]
    }
    clients = {role: bench.as_role(role, store_id=bench.store.id) for role in ROLES} | {
        "other store": bench.as_role("owner", store_id=other.store.id),
        "own prefix": bench.as_role("owner", prefix="d"),
        "other prefix": bench.as_role("owner", prefix="e"),
        "own folders": bench.as_role("owner", **OWN_FOLDERS),
        "other folders": bench.as_role("owner", **OTHER_FOLDERS),
        "nobody": StoreApi(bench.http, bench.name, "pv_wrong"),
        "server owner": bench,
    }
    ok(bench.post("/settings", protected_paths=["d/protected.md"]))
    subjects = Subjects(bench, hook, clients["own prefix"])
    clients["branch"] = StoreApi(
        bench.http, bench.name, ok(bench.post("/tokens", name="b", role="owner", branch="b"))["token"]
    )
    for route, (arguments, allowed) in routes.items():
        method, path = route.split()
        allowed = allowed | ON_BRANCH if reaches_from_a_branch(route) else allowed
        response = None
        for who, client in clients.items():
            if response is None or response.status_code == 200:
                names, more = subjects.of(route)
            names |= {"version": version, "alert_id": alert, "username": "doomed", "store": bench.name, **release}
            response = getattr(client.server, method.lower())(path.format(**names), **arguments | more)
            # What lies outside a prefix or a branch may be refused, or may not exist for the token.
            refused = {401} if who == "nobody" else {403, 404} if who in ELSEWHERE | ON_BRANCH else {403}
            if who in WITHIN and "/rollout" in route:
                refused = {403, 404}
            granted = (
                {200, 409} if route in IN_THE_WRONG_STATE or "POST /stores/{store}/candidates/" in route else {200}
            )
            assert response.status_code in (granted if who in allowed else refused), (route, who, response.text)
            if who in {*ELSEWHERE, "other store", "nobody"} and response.status_code == 200:
                assert "d/a.md" not in response.text, (route, who)
            assert CSP.match(response.headers["Content-Security-Policy"])


def walk_the_console(bench, other, version, alert, release, log_in):
    for_owners = "restore revert dismiss maintenance upgrade mode verify directory prune history_vectors settings roles"
    for_owners += " retention remove_lines"
    for_owners += " audit export_audit chain tokens rollback forget redact publish release_rollback notices webhooks"
    allowed = dict.fromkeys(["edit", "rename", "delete"], WRITERS) | dict.fromkeys(for_owners.split(), OWNERS)
    allowed |= {"releases": BUT_AGENTS, "candidate": BUT_AGENTS, "run_package": RUNNERS}
    routes = {f"/stores/{bench.name}/{p.pattern}": allowed.get(p.name, READERS) for p in urls.store_patterns}
    routes |= {f"/server/{p.pattern}": SERVER_OWNER for p in urls.server_patterns}
    routes |= dict.fromkeys(["/stores", "/account", "/account/tokens", "/device"], READERS | {"runner", "other store"})
    routes |= dict.fromkeys(["/", "/digest", "/search"], READERS | {"runner", "other store"})
    public = {"/login", "/login/sso", "/login/sso/callback", "/logout", "/preferences", "/setup/<str:secret>"}
    assert {f"/{p.pattern}" for p in urls.urlpatterns} - set(routes) == public | {"/server/", "/stores/<str:store>/"}
    browsers = {role: log_in(role, bench.store.id) for role in ROLES}
    browsers |= {"other store": log_in("owner", other.store.id), "server owner": log_in("owner")}
    strangers = [Client(), Client(headers=bench.headers)]
    numbers = {
        "version": version,
        "alert_id": alert,
        "proposal_id": new_proposal(bench)["id"],
        **new_task(bench),
        **new_experiment(bench.as_role("agent", prefix="d")),
        **release,
    }
    for route, may in routes.items():
        address = re.sub(r"<int:(\w+)>", lambda name: str(numbers[name[1]]), route)
        query = PATH | {"q": "a", "mode": "observe" if route.endswith("mode") else "words", "position": 1}
        query |= {} if "revisions" in route else {"old": 1, "new": version, "to": 1}
        query |= {"version": first_version(bench)} if route.endswith("/redact") else {}
        for stranger in strangers:
            assert stranger.get(address, query).url.startswith("/login"), route
            assert stranger.post(address).url.startswith("/login"), route
        for who, browser in browsers.items():
            response = browser.get(address, query, follow=True)
            # The candidate is not yet at a stage that has these previews.
            granted = 409 if "<int:candidate_id>/" in route else 200
            assert response.status_code == (granted if who in may else 403), (route, who)
            assert CSP.match(response["Content-Security-Policy"])
            if who not in may and route != "/":
                assert browser.post(f"{address}?path=d/a.md", {"reason": "r", "text": "x"}).status_code == 403
    restricted = log_in("owner", bench.store.id, "restricted", **OWN_FOLDERS)
    needs_whole_store = set(for_owners.split()) - {"restore", "revert", "dismiss", "remove_lines"}
    needs_whole_store |= {"releases", "candidate", "run_package", "trace"}
    own = numbers | new_task(bench.as_role("agent", prefix="d"))
    for pattern in urls.store_patterns:
        address = re.sub(r"<int:(\w+)>", lambda name: str(own[name[1]]), f"/stores/{bench.name}/{pattern.pattern}")
        query = (
            PATH | {"q": "a", "position": 1} | ({} if "revisions" in address else {"old": 1, "new": version, "to": 1})
        )
        refused = pattern.name in needs_whole_store
        assert restricted.get(address, query, follow=True).status_code == (403 if refused else 200), address
        if refused:
            assert restricted.post(address, {"reason": "r"}).status_code == 403, address
    for who in ("viewer", "reviewer"):
        for screen in ("tags", "branches"):
            assert browsers[who].post(f"/stores/{bench.name}/{screen}", {"name": "u"}).status_code == 403
        for form in ({"act": "delete"}, {"reason": "r"}):
            assert browsers[who].post(f"/stores/{bench.name}/tasks/{numbers['task_id']}", form).status_code == 403
        experiment = f"/stores/{bench.name}/experiments/{numbers['experiment_id']}"
        assert browsers[who].post(experiment, {"act": "delete"}).status_code == 403
    address = f"/stores/{bench.name}/reviews/{numbers['proposal_id']}"
    for who in ("viewer", "agent"):
        for act in ("resolve", "approve", "reject", "share", "withdraw"):
            assert browsers[who].post(address, {"act": act, "reason": "r"}).status_code == 403, act
        assert browsers[who].post(address, for_file("d/a.md", act="viewed", digest="")).status_code == 403
    assert browsers["agent"].post(f"/stores/{bench.name}/tags", {"act": "delete", "name": "t"}).status_code == 403


def test_every_route_as_each_role_as_another_store_or_prefix_and_as_nobody(
    bench, make_bench, log_in, settings, tmp_path, receiver
):
    settings.STORE_ROOTS = [tmp_path]
    other = make_bench()
    create_user("grace", "correct horse", by=OPERATOR)
    bench.put("d/a.md", "a long secret " * 50 + random_token())
    version = bench.put("d/a.md", "secret")
    check_all()
    [alert] = bench.alerts()
    release = new_candidate(bench)
    walk_the_console(bench, other, version, alert["id"], release, log_in)
    assert (bench.alerts(), Token.objects.count()) == ([alert], 5)
    walk_the_api(bench, other, version, alert["id"], release, tmp_path, receiver.url)
    assert (bench.history("d/a.md")[0]["data_version"], set(bench.listing())) == (version, {"d/a.md", "d/protected.md"})
    refusals = AuditEntry.objects.filter(action="access.refused")
    assert set(refusals.values_list("source", flat=True)) == {"console", "api"}
