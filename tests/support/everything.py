"""What a release's fixture answered when it was made, and must answer in every later release."""

import hashlib

from tests.support.api import ok


def read_everything(api):
    """Read each text at the version that wrote it, and list each version. Ask only for what every release has."""
    found = {}
    for name in ["main", *(branch["name"] for branch in api.all("/branches") if "/" not in branch["name"])]:
        line = api.on(name)
        for batch in line.all("/batches"):
            version, key = batch["data_version"], f"{name} {batch['data_version']}"
            # Release 0.1.0 gave a merge's reviewer as its actor.
            decider = batch.get("approved_by") or batch["actor"]
            found[key] = [decider, batch["message"], line.listing(version, include_legacy=True, deleted=True)]
            for change in line.all(f"/batches/{version}"):
                answer = line.get("/raw", path=change["path"], data_version=version, include_legacy=True)
                read = hashlib.sha256(answer.content).hexdigest() if answer.is_success else answer.json()["code"]
                found[f"{key} {change['path']}"] = read
    named = {"tags": "data_version", "tasks": "outcome", "proposals": "state", "candidates": "stage", "alerts": "kind"}
    found |= {route: [item[key] for item in api.all(f"/{route}")] for route, key in named.items()}
    # Exact, so that the ranking is the release's whether or not the index has been upgraded yet.
    found["search"] = [api.found(words, mode="words", exact=True) for words in ("靠窗", "deep line", "tests")]
    return found


def read_records(api):
    """Read what releases since 0.2.0 store beside the history, except what expires, such as the list of machines."""
    records = {route: api.all(route) for route in ("/experiments", "/tasks")}
    for route, part in (("/experiments", "trials"), ("/tasks", "steps")):
        records |= {(below := f"{route}/{item['id']}/{part}"): api.all(below) for item in records[route]}
    records["findings"] = api.all("/findings", state="dismissed")
    records["retention"] = ok(api.get("/retention"))["history"]
    [store] = ok(api.http.get("/v1/memory_stores", headers=api.headers))["data"]
    memories = ok(api.http.get(f"/v1/memory_stores/{store['id']}/memories", headers=api.headers))["data"]
    return records | {"memory store": store, "memories": memories}


def without_additions(now, released):
    """Return `now` without the keys that `released` lacks, at any depth."""
    if isinstance(now, dict) and isinstance(released, dict):
        return {key: without_additions(now[key], released[key]) for key in released if key in now}
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return list(map(without_additions, now, released))
    return now
