"""Writing histories with several authors and branches, and blaming and rolling them back."""

from tests.support.api import ok, put


def writer(bench, name, role="agent"):
    """Return an API client whose token has this name."""
    api = bench.as_role(role)
    api.headers = {"Authorization": f"Bearer {ok(bench.post('/tokens', name=name, role=role))['token']}"}
    return api


def blamed(api, path="a.md", key="actor", **query):
    """Return, for each line, that key of the revision that wrote it."""
    runs = ok(api.get("/blame", path=path, **query))["runs"]
    return {line.strip(): run["revision"][key] for run in runs for line in run["lines"]}


def merge(bench, branch):
    """Propose, approve and merge a branch, and return the version of the merge."""
    ok(bench.reviewer.approve(proposal := branch.propose()))
    return ok(bench.merge(proposal))["data_version"]


def roll_back(bench, *roots, **more):
    return bench.post("/rollbacks", roots=roots, reason="wrong", **more)


def fates(bench, *roots, **more):
    """Preview a rollback, and return what it would do to each path."""
    plan = ok(roll_back(bench, *roots, dry_run=True, **more))
    return {item["path"]: item["fate"] for item in plan["changes"] + plan["conflicts"]}


def derive(api, path, text, *sources, **more):
    """Write a memory that is derived from these sources."""
    return api.commit(put(path, text, derived_from=sources), **more)
