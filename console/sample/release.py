"""Loads the worked example of a release into the sample store."""

from pathlib import Path

from console.sample.store import AUTHOR
from memory.ledger.models import Store
from memory.records.sources import parse_lines
from memory.records.traces import Trace
from memory.releases import inputs
from memory.releases.deploy import candidates
from memory.releases.models import Purpose
from memory.releases.spec.files import CandidateFile, read_source

_INSTALLED = Path(__file__).parents[1] / "release_example"
EXAMPLE = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[2] / "docs/examples/release"


def load_material(store: Store) -> None:
    inputs.adopt_schema(store, read_source(EXAMPLE / "schemas/v1.yaml"), by=AUTHOR)
    inputs.add_traces(store, parse_lines(read_source(EXAMPLE / "traces.jsonl"), Trace), by=AUTHOR, write=True)
    for purpose, suffix in ((Purpose.CASES, "jsonl"), (Purpose.VALIDATION, "jsonl"), (Purpose.POLICY, "yaml")):
        inputs.set_file(store, purpose, read_source(EXAMPLE / f"{purpose}.{suffix}"), by=AUTHOR)


def propose_examples(store: Store) -> None:
    """Propose the example's candidates, which the server then replays in the background."""
    for name in ("widens-scope", "drops-provenance", "leaks-question", "split-project-note"):
        file = CandidateFile(EXAMPLE / f"candidates/{name}.yaml")
        candidates.propose(store, file.proposed(), by=AUTHOR, traces=file.traces())
