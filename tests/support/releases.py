"""The release example of the docs, for tests that load it and propose its candidates."""

import json
from pathlib import Path

from memory.records.sources import as_yaml, plain
from memory.releases.spec.files import CandidateFile
from tests.support.api import StoreApi, ok
from tests.support.processes import eventually

EXAMPLE = Path(__file__).parents[2] / "docs/examples/release"


def example(name):
    return CandidateFile(EXAMPLE / f"candidates/{name}.yaml")


def propose(api, name):
    file = example(name)
    return ok(api.post("/candidates", source=as_yaml(file.proposed()), traces=list(map(plain, file.traces()))))


def load_example(api):
    """Load the example's schema, traces, cases and policy, and return a client with an evolver's token."""
    ok(api.post("/schema", source=(EXAMPLE / "schemas/v1.yaml").read_text()))
    ok(api.post("/traces", traces=[*map(json.loads, (EXAMPLE / "traces.jsonl").read_text().splitlines())], write=True))
    for name in ("cases.jsonl", "policy.yaml"):
        ok(api.post(f"/release-files/{name.partition('.')[0]}", source=(EXAMPLE / name).read_text()))
    token = ok(api.post("/tokens", name="evolver", role="evolver"))["token"]
    return StoreApi(api.http, api.base.rpartition("/")[2], token)


def finished_run(api, number):
    return eventually(lambda: (run := ok(api.get(f"/candidates/{number}"))["run"])["report"] and run, 120, pause=0.5)


def to_the_shadow(api, number):
    run = finished_run(api, number)
    ok(api.post(f"/candidates/{number}/approve", run=run["id"], kinds=run["report"]["review_kinds"], reason="Sound"))
    ok(api.post(f"/candidates/{number}/shadow"))


def record(body, **fields):
    return f"{body}\n\n<!-- MEMORY_FIELDS\n{json.dumps(fields)}\n-->\n"
