"""Generates candidates by replaying possible schema changes on the validation cases, never on the held-out ones."""

import re
from collections.abc import Collection, Iterator
from itertools import count

from memory.ledger.progress import Progress
from memory.records.schema import Schema
from memory.records.sources import plain
from memory.records.traces import Trace
from memory.releases.replay.execute import Journal, side_of
from memory.releases.replay.scratch_store import scratch_store
from memory.releases.spec.definitions import Case, Policy, Proposed
from memory.releases.suggest.ideas import ideas_from

_MOST_CITED = 12


def generate(
    parent: Schema,
    traces: list[Trace],
    cases: list[Case],
    policy: Policy,
    taken: Collection[str],
    journal: Journal,
    progress: Progress,
) -> list[Proposed]:
    """Return a candidate for each idea for a schema change that passes more test cases than the parent schema.

    An idea can be carried out in several ways. The candidate uses the one that passes most, or the simplest of those.
    """
    ideas, versions, candidates = ideas_from(parent, traces), _versions_after(parent.version, taken), []
    tried, total = count(1), 1 + sum(len(idea.variants) for idea in ideas)
    with scratch_store() as scratch:

        def passes(key: str, schema: Schema) -> int:
            def work() -> int:
                side = side_of(scratch, schema, traces, policy, journal)
                return sum(side.answer(case).stage is None for case in cases)

            passed = int(journal.remember(f"variant {key}", work))
            progress(next(tried), total)
            return passed

        before = passes("parent", parent)
        for idea in ideas:
            schemas = [plain(parent) | variant.parts | {"parent": parent.version} for variant in idea.variants]
            scores = [passes(f"{idea.name} {n}", Schema.model_validate(schema)) for n, schema in enumerate(schemas)]
            if (best := max(scores)) > before:
                result = f"It passes {best} of {len(cases)} validation cases, and the parent {before}."
                candidate = {
                    "name": idea.name,
                    "change": idea.change,
                    "rationale": f"{idea.rationale} {result}",
                    "evidence": idea.evidence[:_MOST_CITED],
                    "schema": schemas[scores.index(best)] | {"version": next(versions)},
                    "transform": {"rules": idea.variants[scores.index(best)].rules},
                }
                candidates.append(Proposed.model_validate(candidate))
    return candidates


def _versions_after(version: str, taken: Collection[str]) -> Iterator[str]:
    """Yield the version names that follow `version` and are not taken, such as v3 and v4 after v2."""
    stem, number = re.findall(r"^(.*?)([0-9]{0,9})$", version)[0]
    names = (f"{stem}{n}" if number else f"{stem}.{n}" for n in count(int(number or 0) + 1))
    return (name for name in names if name not in taken)
