"""All that a store's past answers. What is added here must be something that every kept release has."""

import hashlib


def read_everything(api):
    """Each text is read once, at the version that wrote it, and each version is listed."""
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
