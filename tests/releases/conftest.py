import json

import pytest

from console.sample.release import load_material
from memory.records.sources import as_yaml, plain
from memory.releases import runs
from memory.releases.spec.definitions import Gate, Proposed
from tests.support.api import ok
from tests.support.notes import SPLIT
from tests.support.releases import EXAMPLE
from tests.support.releasing import act, state


@pytest.fixture
def evolver(bench):
    load_material(bench.store)
    return bench.as_role("evolver")


@pytest.fixture
def shadow(bench):
    """Takes a candidate to the shadow, on the example's schema with hardly any material, so that it is quick."""
    ok(bench.post("/schema", source=(EXAMPLE / "schemas/v1.yaml").read_text()))
    ok(bench.post("/traces", traces=[plain(t) for t in SPLIT.traces if t.id in ("t29", "t33")], write=True))
    case = {"id": "c", "ability": "false_premise", "question": "Any quinces?", "forbid": {"phrases": ["quince"]}}
    ok(bench.post("/release-files/cases", source=json.dumps(case)))
    author, gate = bench.as_role("evolver"), dict.fromkeys(Gate.model_fields.keys() - {"latency_noise_ms"})

    def shadow(change, schema, *rules, canary=()):
        steps = {"steps": canary, "window_seconds": 0, "min_tasks": 1}
        policy = {"version": f"quick-{len(canary)}", "gate": gate, "shadow": {"min_reads": 0}, "canary": steps}
        ok(bench.post("/release-files/policy", source=json.dumps(policy)))
        about = {"name": schema["version"], "change": change, "rationale": "r", "evidence": ["t33#1"]}
        source = as_yaml(Proposed.model_validate(about | {"schema": schema, "transform": {"rules": rules}}))
        number = ok(author.post("/candidates", source=source))["id"]
        runs.work_off()
        run = state(bench, number)["run"]
        act(bench, number, "approve", run=run["id"], kinds=run["report"]["review_kinds"], reason="Sound")
        act(bench, number, "shadow")
        return number

    return shadow


@pytest.fixture
def publish(bench, shadow):
    return lambda *release: act(bench, shadow(*release), "publish", reason="Clean")["id"]
