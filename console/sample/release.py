"""The worked example of a release, in the sample store."""

from pathlib import Path

from memory.access.roles import Actor, ActorKind, Caller, Role, Source
from memory.ledger.models import Store
from memory.records.sources import parse_lines
from memory.records.traces import Trace
from memory.releases import inputs
from memory.releases.deploy import candidates
from memory.releases.models import Purpose
from memory.releases.spec.files import CandidateFile, read_source

_AUTHOR = Caller(Actor(ActorKind.SYSTEM, "sample"), Source.COMMAND, Role.OWNER)
_INSTALLED = Path(__file__).parents[1] / "release_example"
EXAMPLE = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[2] / "docs/examples/release"


def load_material(store: Store) -> None:
    inputs.adopt_schema(store, read_source(EXAMPLE / "schemas/v1.yaml"), by=_AUTHOR)
    inputs.add_traces(store, parse_lines(read_source(EXAMPLE / "traces.jsonl"), Trace), by=_AUTHOR, write=True)
    for purpose, suffix in ((Purpose.CASES, "jsonl"), (Purpose.VALIDATION, "jsonl"), (Purpose.POLICY, "yaml")):
        inputs.set_file(store, purpose, read_source(EXAMPLE / f"{purpose}.{suffix}"), by=_AUTHOR)


def propose_examples(store: Store) -> None:
    """The server replays them in the background."""
    for name in ("widens-scope", "drops-provenance", "leaks-question", "split-project-note"):
        file = CandidateFile(EXAMPLE / f"candidates/{name}.yaml")
        candidates.propose(store, file.proposed(), by=_AUTHOR, traces=file.traces())
