"""Puts a marker into every string that the API accepts, forgets it, and searches every column and file.

A new route or string fails this test until a request below sends a marker in it that the route accepts, or one of
the two tables says why that can't be. Query parameters of reads are covered without that.
"""

import json
import re
from base64 import b64encode
from collections import defaultdict
from datetime import timedelta
from itertools import count

from django.utils import timezone

from memory.access.models import AuditEntry
from memory.access.roles import Role
from memory.access.tokens import create_token
from memory.ledger.stores import get_store
from memory.releases import runs
from memory.releases.jobs import tend_releases
from memory.releases.spec.definitions import Gate
from memory.stores.importers.first_scan import first_scan
from tests.support.api import StoreApi, delete, ok, put, rename
from tests.support.bench import OPERATOR
from tests.support.experiments import ablation, bisect
from tests.support.findings import check_all
from tests.support.openapi_strings import all_routes
from tests.support.releasing import act, state
from tests.support.sessions import event
from tests.support.traces import everything_stored, traces

MARKER = "zq7mark"
MARKERS = re.compile(rf"{MARKER}\d+x")

# These have a format that no word fits, or no valid value. They are sent all the same, and refused.
NEVER_ACCEPTED = [
    r"POST /tokens body\.branch",
    r"POST /login/token body\.device_code",
    r"GET .* query\.(at|valid_at|since|until|cursor|zone|action)",
    r"POST ~/(tasks|branches) body\.at",
    r"POST ~/rollbacks body\.roots\.(since|until)",
    r"POST ~/tasks body\.scope\.KEY",
    r"POST ~?/webhooks(/.*)? body\.time_zone",
    r"POST ~/settings body\.encodings",
    r"POST ~/folder-sync(/forgotten)? body\.(edits|texts)\.(base|text|memory|edited_at)",
    r"POST ~/experiments(/.*/trials)? body\.(key|digest)",
    r".* body\.(plan|result|changes\.expected_sha256|reads\.sha256)",
]
# These are accepted, and not stored in the first place.
NEVER_STORED = [
    r".* header\.Idempotency-Key",
    r"POST /users body\.password",
    r"POST ~/folder-sync body\.(edits\.id|wanted)",
    r"POST ~/folder-sync body\.events\.(id|at|reads\.sha256)",
    r"POST ~/tasks body\.sticky_key",
    r"POST ~?/audit/check body\.hash",
    r"POST ~/forget body\.phrase",
]
# What the preview may list, with the columns that it then accounts for.
LISTED = {
    "The name or the prefix of a token contains the phrase.": """
        access_token.name access_token.prefix access_token.read_prefixes access_token.write_prefixes
        access_loginrequest.machine
    """,
    "A folder of a user's role contains the phrase.": "access_grant.read_prefixes access_grant.write_prefixes",
    "The store's name, directory or settings contain the phrase.": """
        ledger_store.name ledger_store.root ledger_store.patterns ledger_store.excludes ledger_store.source_fields
        ledger_store.protected_paths ledger_store.protected_types
    """,
    "The prefix of a hold contains the phrase.": "ledger_hold.prefix",
    "The address of a webhook contains the phrase.": "webhooks_webhook.url",
    "The name of a user contains the phrase.": "auth_user.username",
    "The server's audit log contains the phrase, in entries that are not about this store.": "access_auditdetail.facts",
}

_numbers = count()


def m(template="{}"):
    """Returns a new marker, so that each string can be looked for by itself."""
    return template.format(f"{MARKER}{next(_numbers)}x")


class Recorder:
    """Notes which markers were sent in which string of which route."""

    def __init__(self, http):
        self.routes, self.accepted, self.refused = all_routes(), defaultdict(set), set()
        http.event_hooks["response"].append(self._note)

    def _note(self, response):
        request = response.request
        route = next(r for r in self.routes if r.method == request.method and r.pattern.fullmatch(request.url.path))
        for place, value in route.sent_strings(request):
            if (markers := MARKERS.findall(value)) and response.is_success:
                self.accepted[f"{route.name} {place}"].update(markers)
            elif markers:
                self.refused.add(f"{route.name} {place}")

    @property
    def strings(self):
        return {f"{route.name} {place}" for route in self.routes for place in route.strings}


def among(patterns, strings):
    return {string for string in strings if any(re.fullmatch(pattern, string) for pattern in patterns)}


def key():
    return {"Idempotency-Key": m()}


def stated(source):
    origin = {"conversation": m(), "message": m(), "url": m(), "tool": m()}
    return {"source": origin, "tags": [m()], "derived_from": [source]}


def write_memories(api):
    """Returns the names of things that reads can ask for."""
    for text in ("old", "new"):
        api.put("pruned.md", text)
    ok(api.post("/prune", keep=1, reason=m()))
    ok(api.post("/retention", history={"thin": "month", "older_than_days": 999}, reason=m()))
    path, moved, gone, tag, branch = m("{}/a.md"), m("{}.md"), m("{}.md"), m(), m()
    first = api.commit(put(path, f"---\n{m()}: {m()}\n---\ntea {m()}\n"), put(moved, "tea"), put(gone, m()))
    changes = [put(m("{}.md"), m(), **stated(path)), rename(moved, m("{}.md")), delete(gone)]
    second = ok(api.post("/batches", key(), changes=changes, message=m()))["data_version"]
    api.commit(
        {"op": "put", "path": m("{}.md"), "patch": f"@@ -0,0 +1,{len(text := m())} @@\n+{text}\n"}, src_version=first
    )
    synced, text = m("{}.md"), b64encode(m().encode()).decode()
    for edit in ({"path": synced}, {"path": synced, "to": m("{}.md"), "base": text}):
        edits = [{"id": m(), "text": text, **edit}]
        ok(api.post("/folder-sync", machine=m(), prefix=m(), wanted=[m()], edits=edits))
    run_session(api)
    for name in ("base", "text", "memory", "edited_at"):
        api.post("/folder-sync", machine="m", edits=[{"id": "i", "path": "a.md", "text": None, name: m("!{}")}])
    api.post("/folder-sync/forgotten", forgetting=0, texts=[{"memory": m(), "data_version": 1}])
    ok(api.post("/tags", name=tag))
    ok(api.delete(f"/tags/{ok(api.post('/tags', name=m()))['name']}"))
    ok(api.post("/branches", key(), name=branch, tag=tag))
    ok(api.delete(f"/branches/{ok(api.post('/branches', name=m()))['name']}"))
    for line in (api, api.on(branch)):
        version = line.put(path, f"tea {m()}\n")
        line.put(path, f"tea {m()}\n")
        ok(line.post("/reverts", data_version=version, force=[path], reason=m()))
        line.put(path, m())
        ok(line.post("/restores", tag=tag, paths=[path], reason=m()))
        ok(line.post("/restores", data_version=second, prefix=path.partition("/")[0], reason=m()))
        roll_back(line, path)
        ok(line.post("/folder-sync", machine="m"))
        ok(api.delete(f"/machines/{line.all('/machines')[0]['id']}"))
        ok(line.post("/folder-sync/forgotten", forgetting=0, texts=[]))
    return {"path": path, "tag": tag, "branch": branch}


def run_session(api):
    reads = [{"path": m("{}.md"), "sha256": "0" * 64}, {"path": "a.md", "sha256": m()}]
    events = [event("prompt", m(), id=m(), session=(session := m())), event("end", at=m())]
    events.append(event("tool", m(), session=session, tool=m(), call=m(), urls=[m()], result=m(), reads=reads))
    edits = [{"id": m(), "path": m("{}.md"), "text": "YQ==", "session": m(), "call": m()}]
    ok(api.post("/folder-sync", machine=m(), agent=m(), events=events, edits=edits))


def roll_back(line, source):
    bad, spared, held_back = (m("{}.md") for _ in range(3))
    origin = stated(source)
    line.put(bad, "clean\n")
    version = line.commit(put(bad, f"clean\n{m()} is wrong\n", **origin))
    line.commit(put(spared, m(), derived_from=[bad]), put(held_back, m(), derived_from=[bad]))
    line.put(bad, f"clean\n{m()} is wrong\n")
    roots = [
        {"path": bad, "data_version": version},
        {"prefix": bad[:-3], "source": origin["source"]["url"], "actor": line.actor},
    ]
    choices = {"exclude": [spared], "quarantine": [held_back], "force": [bad]}
    ok(line.post("/rollbacks", roots=roots, correction={"path": m("{}.md"), "text": m()}, reason=m(), **choices))


def review(api, reviewer):
    """Returns the id of a proposal that is still open."""

    def clash():
        version = api.put(path := m("{}.md"), m())
        api.put(path, m())
        return path, api.held(put(path, m(), **stated(path)), src_version=version, message=m())

    path, proposal = clash()
    ok(api.post(f"/proposals/{proposal['id']}/comments", text=m(), path=path))
    resolutions = [{"path": path, "take": "text", "text": m()}]
    ok(
        reviewer.post(
            f"/proposals/{proposal['id']}/resolve", plan=proposal["plan"], reason=m(), resolutions=resolutions
        )
    )
    ok(reviewer.post(f"/proposals/{clash()[1]['id']}/reject", reason=m()))
    branch = api.branch(m())
    branch.put(m("{}.md"), m())
    ok(api.post("/syncs", branch=branch.branch_query["branch"]))
    offer = branch.propose(m())
    ok(reviewer.approve(offer))
    ok(api.post(f"/proposals/{offer['id']}/rollout", share=0))
    ok(api.post(f"/proposals/{offer['id']}/rollout/withdraw", reason=m()))
    ok(api.post(f"/proposals/{offer['id']}/merge", reason=m()))
    return clash()[1]["id"]


def run_tasks(api, names):
    about = {"group": m(), "external_id": m(), "sticky_key": m(), "scope": {"user": m()}, "given": {m(): m()}}
    ok(api.post("/tasks", key(), name=m(), branch=names["branch"], tag=names["tag"], **about))
    task = api.start(m(), writes="private", given={"status": m(), "mode": m()})
    api.commit(put(draft := m("{}.md"), m(), **stated(names["path"])), task=task, message=m())
    api.commit(rename(draft, m("{}.md")), put(m("{}.md"), m(), derived_from=[draft]), task=task)
    ok(api.post(f"/tasks/{task}/reads", reads=[{"path": m("{}.md"), "sha256": "0" * 64}]))
    ok(api.post(f"/tasks/{task}/merge", key(), message=m()))
    api.finish(task, labels=[m()])
    ok(api.post(f"/tasks/{task}/trace", events=[{"type": "review", "text": m(), "data": {m(): m()}}]))


def run_experiments(api):
    good, bad = api.head(), api.put(path := m("{}.md"), f"kept\n{(line := m())}\n")
    ablation(api, path=path, text=line).trial({m("{}.md"): m()}, headers=key())
    run = bisect(api, good, bad, command=m())
    ok(run.found((path, line, "added")))
    ok(api.post(f"{run.route}/remove-lines", reason=m()))


def release_schemas(api, evolver):
    """Returns the name of a trace."""
    kind, field, trace = m(), m(), m()

    def marked_trace(name):
        event = {"type": "review", "text": f"tea {m()}", "data": {field: m(), m(): [m()], "status": m()}}
        return {
            "id": name,
            "time": "2026-01-01",
            "goal": m(),
            "scope": {"user": m()},
            "given": {m(): m()},
            "events": [event],
        }

    def schema(**more):
        kinds = {kind: {"description": field, "fields": {field: {}}, "write": [{"events": ["review"]}]}}
        return {"version": m(), "kinds": kinds, **more}

    def propose(steps):
        gate = dict.fromkeys(Gate.model_fields.keys() - {"latency_noise_ms"})
        canary = {"steps": steps, "window_seconds": 0, "min_tasks": 1}
        policy = {
            "version": m(),
            "gate": gate,
            "shadow": {"sample": 1, "min_reads": 0},
            "canary": canary,
            "review_kinds": [kind],
        }
        ok(api.post("/release-files/policy", source=json.dumps(policy)))
        new = schema(parent=first["version"], retrieval={"limit": 9, "weights": {kind: 2}})
        about = {"name": m(), "change": "change_policy", "rationale": m(), "evidence": [f"{trace}#0"], "schema": new}
        number = ok(evolver.post("/candidates", source=json.dumps(about), traces=[marked_trace(m())]))["id"]
        runs.work_off()
        return number

    def shadow(number):
        act(api, number, "approve", run=state(api, number)["run"]["id"], kinds=[kind], reason=m())
        act(api, number, "shadow")
        ok(api.get("/search", q=f"tea {m()}", prefix=m(), scope=m("user={}"), given=f"{m()}={m()}"))
        tend_releases()
        return number

    ok(api.post("/schema", source=json.dumps(first := schema())))
    ok(api.post("/traces", traces=[marked_trace(trace)], write=True))
    case = {"id": m(), "ability": "false_premise", "question": f"tea {m()}", "given": {m(): m()}}
    ok(api.post("/release-files/cases", source=json.dumps(case | {"forbid": {"phrases": [m()]}})))
    act(api, propose([]), "reject", reason=m())
    act(api, number := shadow(propose([0.5])), "canary")
    act(api, number, "pause", reason=m())
    act(api, number, "rollback", reason=m())
    act(api, number := shadow(propose([])), "publish", reason=m())
    act(api, number, "rollback", reason=m())
    return trace


def folder_lists():
    return {"read_prefixes": [m()], "write_prefixes": [m()]}


def administer(api, names, hook):
    api.put(path := m("{}.md"), "a long text " * 50)
    api.put(path, "short")
    ok(api.post(f"/alerts/{api.alerts()[0]['id']}/restore", reason=m()))
    api.put(path, "a long text " * 50)
    api.put(path, "short \u202etrohs")
    ok(api.post(f"/alerts/{api.alerts()[0]['id']}/dismiss", reason=m()))
    check_all()
    finding = api.all("/findings", kind="hidden_text")[0]["id"]
    ok(api.post(f"/findings/{finding}/dismiss", reason=m()))
    ok(api.post(f"/findings/{finding}/reopen"))
    ok(api.post("/findings/dismiss", kind="hidden_text", prefix=path, reason=m()))
    api.put(path, m())
    api.put(doomed := m("{}.md"), "doomed")
    api.put(m("{}.md"), phrase := m())
    ok(api.post("/forget", paths=[doomed], phrase=phrase, reason=m()))
    leaked = api.put(redacted := m("{}.md"), "leaked")
    api.put(redacted, "clean")
    ok(api.post("/redactions", path=redacted, data_version=leaked, reason=m()))
    ok(api.post("/details", title=m(), description=m(), metadata={m(): m()}))
    ok(api.post("/archive", archived=False))
    ok(api.post("/holds", prefix=m("{}/"), reason=m()))
    for level in (api, api.server):
        ok(level.post("/webhooks", url=f"{hook}{m()}"))
    lists = {name: [m()] for name in ("excludes", "source_fields", "protected_paths", "protected_types")}
    ok(api.post("/settings", patterns=["*.md", m("*.{}")], **lists))
    for user in (m(), m()):
        password = m("{} correct horse battery staple")
        ok(api.server.post("/users", username=user, password=password, role="agent", **folder_lists()))
        for level in (api, api.server):
            ok(level.post("/roles", username=user, role="reviewer", **folder_lists()))
    ok(api.server.delete(f"/users/{user}"))
    ok(api.post("/tokens", name=m(), role="viewer", prefix=m(), branch=names["branch"]))
    ok(api.server.post("/tokens", name=m(), role="viewer", prefix=m()))
    ok(api.server.post("/login/code", machine=m()))
    for level in (api, api.server):
        secret = ok(level.post("/tokens", name=m(), role="agent", **(folders := folder_lists())))["token"]
        restricted, path = StoreApi(api.http, api.name, secret), f"{folders['write_prefixes'][0]}/a.md"
        restricted.start()
        restricted.put(path, "a")
        ablation(restricted, path=path)
        restricted.held(put(path, "clash"), src_version=1)
        ok(level.post("/audit/check", **ok(level.get("/audit/head")) | {"hash": m()}))


def read_with_each_string(api, routes, names, ids):
    """Sends each string of each read by itself: first as a new word, then in a form that the route can accept."""
    task, tag = api.start(), ok(api.post("/tags", name=m()))["name"]
    names = names | {"tag": tag, "old": tag, "new": tag, "branch": api.branch(m()).branch_query["branch"]}
    formats = {"scope": "user={}", "given": "{0}={0}", "field": "{0}={0}"}
    for route in (route for route in routes if route.method == "GET"):
        known = route.parts.get("query", {"properties": {}, "required": []})
        needed = {"q": "tea", "old": 1, "new": 2, "standing": "consumed"} | names
        needed |= {"old": 1, "new": 2} if "query.old" not in route.strings else {}
        base = {name: needed[name] for name in known["required"]} | ({"q": "tea"} if "q" in known["properties"] else {})
        base |= {"task": task} if "task" in known["properties"] else {}
        address = route.path.format(store=api.name, **ids)
        api.server.get(address, **base)
        for name in (place.partition(".")[2] for place in sorted(route.strings) if place.startswith("query.")):
            if not api.server.get(address, **base | {name: m(formats.get(name, "{}"))}).is_success and name in names:
                api.server.get(address, **base | {name: names[name], "task": None})


def send_refused_requests(api, routes):
    """Sends every string at once, as a stranger, with an expired token, and with one that may do next to nothing."""
    expired = create_token("expired", role=Role.OWNER, by=OPERATOR, expires_at=timezone.now() - timedelta(days=1))
    confined = create_token("confined", role=Role.RUNNER, by=OPERATOR, prefix="elsewhere")
    for route in routes:
        for token, store in (("pv_unknown", api.name), (expired, api.name), (confined, api.name), (expired, m())):
            address = route.path.format_map((route.filled("path", m) or {}) | {"store": store})
            headers = (route.filled("header", m) or {}) | {"Authorization": f"Bearer {token}"}
            query, body = route.filled("query", m), route.filled("body", m)
            api.http.request(route.method, f"/api/v1{address}", params=query, json=body, headers=headers)


def client_of(store, by, role):
    token = ok(by.post("/tokens", name=m(), role=role))
    client = StoreApi(by.http, store, token["token"])
    client.name, client.actor = store, token["name"]
    return client


def test_only_what_the_preview_listed_remains(bench, settings, tmp_path, receiver):
    recorder, settings.STORE_ROOTS = Recorder(bench.http), [tmp_path]
    (root := tmp_path / m()).mkdir()
    name = ok(bench.server.post("/stores", root=str(root), name=m(), mode="inline"))["name"]
    first_scan(store := get_store(name))
    api = client_of(name, bench.server, "owner")
    names = write_memories(api)
    proposal = review(api, client_of(name, api, "reviewer"))
    run_tasks(api, names)
    run_experiments(api)
    trace = release_schemas(api, client_of(name, api, "evolver"))
    administer(api, names, receiver.url)
    ids = dict.fromkeys(re.findall(r"{(\w+_id)}", str([route.path for route in recorder.routes])), 1)
    ids |= {"proposal_id": proposal, "version": api.head(), "name": trace, "purpose": "cases"}
    read_with_each_string(api, recorder.routes, names, ids)
    send_refused_requests(api, recorder.routes)

    # The store's name is in every address, and one route stands for all.
    strings = {string for string in recorder.strings if not string.endswith(" path.store")}
    assert recorder.strings <= recorder.refused | recorder.accepted.keys()
    uncovered = strings - recorder.accepted.keys() - among(NEVER_ACCEPTED, strings)
    assert not uncovered, f"Send a marker in these: {sorted(uncovered)}"
    stored = set(MARKERS.findall(everything_stored(root)))
    writes = {string for string in strings & recorder.accepted.keys() if not string.startswith("GET")}
    assert {string for string in writes if not recorder.accepted[string] & stored} == among(NEVER_STORED, writes)
    assert recorder.accepted["GET ~/search query.q"] <= stored

    preview = ok(api.post("/forget", phrase=MARKER, dry_run=True))
    done = ok(api.post("/forget", phrase=MARKER, reason=m(), plan=preview["plan"]))

    assert done["elsewhere"] == preview["elsewhere"]
    listed = {column for place in preview["elsewhere"] for column in LISTED[place["detail"]].split()}
    assert traces(MARKER, root, store.lock_folder) == listed
    quoting = {entry.action for entry in AuditEntry.objects.filter(detail__facts__icontains=MARKER)}
    assert quoting == {"user.create", "user.delete", "role.set", "token.create", "webhook.create"}
    assert api.findings() == []
    for route in ("/schema", "/traces", "/candidates", "/tasks/export", "/proposals", "/release-files/cases"):
        assert api.get(route).status_code == 200
