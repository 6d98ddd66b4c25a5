import json
import sys
import traceback
from argparse import ArgumentParser, Namespace
from pathlib import Path

from django.db import OperationalError

from console.database.prepare import prepare_database
from console.management.base import (
    PastviewCommand,
    add_subcommands,
    only_store,
    progress_lines,
    say,
    show_table,
    warn_if_url_is_set,
)
from console.management.reading import escape_controls
from memory.core.errors import InvalidInput, PastviewError
from memory.records.sources import parse_lines
from memory.records.traces import Trace
from memory.releases import inputs
from memory.releases.deploy import candidates
from memory.releases.llm import AnswerCache
from memory.releases.models import Purpose
from memory.releases.replay.execute import Journal, evaluate
from memory.releases.runs import package
from memory.releases.spec.files import CandidateFile, read_source
from memory.releases.spec.report import Report, Score

_STOPPED, _CANNOT_RUN = 1, 2
_INPUTS = {
    "schema": "the store's first schema",
    "traces": "logs of an agent's runs, on which candidates are replayed",
    Purpose.CASES.value: "the held-out test cases, on which candidates are scored",
    Purpose.VALIDATION.value: "a second set of cases, on which suggested candidates are tried",
    Purpose.POLICY.value: "the thresholds that a candidate must pass",
}


class Command(PastviewCommand):
    help = "Check a schema candidate, or load it and its test data into a store."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        subcommand = add_subcommands(parser)
        check = subcommand(
            "check", "check and replay a candidate; exit with 0 if it passes, 1 if it is stopped, and 2 on an error"
        )
        check.add_argument("--package", type=Path, metavar="FILE", help="write the inputs, logs and totals as JSON")
        load = subcommand("load", "give a store its first schema, traces, cases or policy")
        for name, explanation in _INPUTS.items():
            load.add_argument(f"--{name}", type=Path, metavar="FILE", help=explanation)
        load.add_argument("--write", action="store_true", help="also make the traces into records")
        propose = subcommand("propose", "add a candidate to a store, whose server then replays it")
        for action in (check, propose):
            action.add_argument("candidate", type=Path, metavar="CANDIDATE.yaml", help="the candidate's file")
        for action in (load, propose):
            action.add_argument("--store", metavar="NAME", help="the store, if there are several")

    def run(self, options: Namespace) -> None:
        if options.action == "check":
            sys.exit(self.run_check(options.candidate, options.package))
        warn_if_url_is_set(needs_store=True)
        prepare_database()
        super().run(options)

    def run_check(self, candidate: Path, output: Path | None) -> int:
        try:
            bundle, journal = CandidateFile(candidate).bundle(), Journal(AnswerCache(None))
            prepare_database()
            report = evaluate(bundle, journal, progress_lines("Replaying"))
            if output:
                output.write_text(json.dumps(package(bundle, journal.logs, report), indent=2, ensure_ascii=False))
        except (PastviewError, OperationalError, OSError) as error:
            print(escape_controls(f"pastview: {error}"), file=sys.stderr)
            return _CANNOT_RUN
        except Exception:
            # An uncaught exception would exit with 1, which means that the candidate was stopped.
            traceback.print_exc()
            return _CANNOT_RUN
        release = bundle.release
        say(f"{release.name}: schema {release.parent.version} to {release.schema.version}, policy {report.policy}")
        say(f"Traces: {len(bundle.traces):,}. Held-out cases: {len(bundle.cases):,}.\n")
        _show(report)
        return 0 if report.passed else _STOPPED

    def load(self, options: Namespace) -> None:
        store, by = only_store(options.store), self.caller
        sources = {name: read_source(path) for name in _INPUTS if (path := getattr(options, name))}
        if not sources:
            raise InvalidInput("Give at least one of --schema, --traces, --cases, --validation and --policy.")
        for name, source in sources.items():
            if name == "schema":
                inputs.adopt_schema(store, source, by=by)
            elif name == "traces":
                inputs.add_traces(store, parse_lines(source, Trace), by=by, write=options.write)
            else:
                inputs.set_file(store, Purpose(name), source, by=by)
            say(f"Loaded {source.name}.")

    def propose(self, options: Namespace) -> None:
        store, file = only_store(options.store), CandidateFile(options.candidate)
        candidate = candidates.propose(store, file.proposed(), by=self.caller, traces=file.traces())
        say(f"Candidate {candidate.id} is {candidate.status}. It is under Releases in the console.")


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
        say(escape_controls(f"Warning: {warning}"))
    say("\nPASSED. It still needs an owner's review." if report.passed else "\nSTOPPED.")
    for reason in report.reasons:
        say(escape_controls(f"- {reason}"))
