import json
from pathlib import Path

from memory.records.sources import as_yaml, plain
from memory.releases.files import CandidateFile
from tests.support.api import ok

EXAMPLE = Path(__file__).parents[2] / "docs/examples/release"


def example(name):
    return CandidateFile(EXAMPLE / f"candidates/{name}.yaml")


def propose(api, name):
    file = example(name)
    return ok(api.post("/candidates", source=as_yaml(file.proposed()), traces=list(map(plain, file.traces()))))


def record(body, **fields):
    return f"{body}\n\n<!-- MEMORY_FIELDS\n{json.dumps(fields)}\n-->\n"
