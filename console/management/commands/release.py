import json
import sys
import traceback
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.db import OperationalError

from console.database.prepare import prepare_database
from console.management.base import (
    PastviewCommand,
    command_caller,
    only_store,
    point_out_local,
    progress_lines,
    say,
    show_table,
)
from console.management.reading import harmless
from memory.core.errors import InvalidInput, PastviewError
from memory.records.sources import parse_lines
from memory.records.traces import Trace
from memory.releases import inputs
from memory.releases.answer_cache import AnswerCache
from memory.releases.deploy import candidates
from memory.releases.models import Purpose
from memory.releases.replay.execute import Journal, evaluate
from memory.releases.runs import package
from memory.releases.spec.files import CandidateFile, read_source
from memory.releases.spec.report import Report, Score

_STOPPED, _CANNOT_RUN = 1, 2


class Command(PastviewCommand):
    help = "Check a schema candidate, or load it and its material into a store."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        check = actions.add_parser("check", help="static checks, replay and gate; exits with 0, 1 (stopped) or 2")
        check.add_argument("candidate", type=Path, metavar="CANDIDATE.yaml")
        check.add_argument("--package", type=Path, metavar="FILE", help="write the inputs, logs and totals as JSON")
        load = actions.add_parser("load", help="give a store its first schema, traces, cases or policy")
        for name in ("schema", "traces", *Purpose.values):
            load.add_argument(f"--{name}", type=Path, metavar="FILE")
        load.add_argument("--write", action="store_true", help="also make the traces into records")
        propose = actions.add_parser("propose", help="add a candidate to a store, whose server then replays it")
        propose.add_argument("candidate", type=Path, metavar="CANDIDATE.yaml")
        for action in (load, propose):
            action.add_argument("--store", metavar="NAME", help="needed if there are several")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "check":
            sys.exit(self.run_check(options["candidate"], options["package"]))
        point_out_local(needs_store=True)
        prepare_database()
        getattr(self, options["action"])(options)

    def run_check(self, candidate: Path, output: Path | None) -> int:
        try:
            bundle, journal = CandidateFile(candidate).bundle(), Journal(AnswerCache(None))
            prepare_database()
            report = evaluate(bundle, journal, progress_lines("Replaying"))
            if output:
                output.write_text(json.dumps(package(bundle, journal.logs, report), indent=2, ensure_ascii=False))
        except (PastviewError, OperationalError, OSError) as error:
            print(harmless(f"pastview: {error}"), file=sys.stderr)
            return _CANNOT_RUN
        except Exception:
            # Python's own status for this is the one that means "stopped".
            traceback.print_exc()
            return _CANNOT_RUN
        release = bundle.release
        say(f"{release.name}: schema {release.parent.version} to {release.schema.version}, policy {report.policy}")
        say(f"Traces: {len(bundle.traces):,}. Held-out cases: {len(bundle.cases):,}.\n")
        _show(report)
        return 0 if report.passed else _STOPPED

    def load(self, options: dict[str, Any]) -> None:
        store, by = only_store(options["store"]), command_caller()
        given = {name: read_source(options[name]) for name in ("schema", "traces", *Purpose.values) if options[name]}
        if not given:
            raise InvalidInput("Give at least one of --schema, --traces, --cases, --validation and --policy.")
        for name, source in given.items():
            if name == "schema":
                inputs.adopt_schema(store, source, by=by)
            elif name == "traces":
                inputs.add_traces(store, parse_lines(source, Trace), by=by, write=options["write"])
            else:
                inputs.set_file(store, Purpose(name), source, by=by)
            say(f"Loaded {source.name}.")

    def propose(self, options: dict[str, Any]) -> None:
        store, file = only_store(options["store"]), CandidateFile(options["candidate"])
        made = candidates.propose(store, file.proposed(), by=command_caller(), traces=file.traces())
        say(f"Candidate {made.id} is {made.status}. It is under Releases in the console.")


def _row(score: Score) -> list[str]:
    parent, candidate, limit = ("" if n is None else f"{n:.4g}" for n in (score.parent, score.candidate, score.limit))
    bound = f"{'at most' if score.at_most else 'at least'} {limit}" if limit else ""
    return [score.name, parent, candidate, bound, "" if score.verdict == "waived" else score.verdict.replace("_", " ")]


def _show(report: Report) -> None:
    show_table(["Check", "Result"], [[check.name, "fail" if check.faults else "pass"] for check in report.checks])
    if report.scores:
        say(f"\nPassed before, fails now: {', '.join(report.regressions) or 'none'}")
        say(f"More confident on weaker sources: {', '.join(report.overconfident) or 'none'}")
        say(f"Failed before, passes now: {', '.join(report.fixed) or 'none'}")
        for group in report.failures:
            say(f"Fails at {group.stage} ({group.ability}): {', '.join(group.cases)}")
        say()
        show_table(["Metric", "Parent", "Candidate", "Limit", "Result"], [_row(score) for score in report.scores])
    for warning in report.warnings:
        say(harmless(f"Warning: {warning}"))
    say("\nPASSED. It still needs an owner's review." if report.passed else "\nSTOPPED.")
    for reason in report.reasons:
        say(harmless(f"- {reason}"))
