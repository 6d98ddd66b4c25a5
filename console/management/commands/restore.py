import sys
from argparse import ArgumentParser, Namespace
from typing import TextIO

from console.api.history.restores import RestoreOut
from console.management.base import add_confirmation_options, execute_if_confirmed, say
from console.management.reading import ReadingCommand, diff_of_file, escape_controls, say_json
from memory.access.roles import Caller
from memory.core.errors import Damaged, InvalidInput
from memory.history.tags import named_version
from memory.ledger.batch import check_reason
from memory.ledger.models import Ref, Store
from memory.ledger.read.content import text_of
from memory.operations.base import preview
from memory.operations.changes import PlannedChange
from memory.operations.git_reminder import commit_reminders
from memory.operations.restore import Restore, RestorePlan, RestoreTarget, undeleting
from memory.releases.migrate.restore_warnings import warn_of_restore


class Command(ReadingCommand):
    help = "Put memories back as they were, after a preview."
    at_help = "the version to go back to"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "paths", nargs="*", metavar="PATH", help="memories, or one folder ending in / (default: all)"
        )
        parser.add_argument("--text-only", action="store_true", help="restore the texts; move and delete nothing")
        parser.add_argument("--undelete", action="store_true", help="in place of --at: bring back deleted memories")
        parser.add_argument("--name-only", action="store_true", help="preview the paths without their diffs")
        parser.add_argument("--reason", default="", help="the reason, which is recorded with the change")
        add_confirmation_options(parser)

    def run(self, options: Namespace) -> None:
        if options.undelete == (options.at is not None):
            raise InvalidInput("Give either --at or --undelete.")
        ref, by = self.ref(options), self.caller
        if not options.dry_run:
            check_reason(options.reason)
        operation = Restore(ref, _target(ref, options, by))
        plan = preview(operation, by=by)
        # With --json, the preview must stay out of standard output.
        output, warning = sys.stderr if options.json else sys.stdout, warn_of_restore(ref, plan, by=by)
        _print_plan(ref.store, plan, output, with_diffs=not options.name_only)
        for sentence in warning.sentences:
            print(escape_controls(sentence), file=output)
        outcome = f"Files that would change: {len(plan.changes):,}."
        if plan.changes and (done := execute_if_confirmed(operation, plan, options)):
            plan, outcome = done, f"Files restored: {len(done.changes):,}, as version {done.head}."
        if options.json:
            say_json(RestoreOut.of(ref, plan, warning))
            return
        say(outcome)
        for reminder in commit_reminders(ref) if plan.changes else []:
            say(reminder)


def _target(ref: Ref, options: Namespace, by: Caller) -> RestoreTarget:
    names = options.paths
    folders = [name for name in names if name.endswith("/")]
    if folders and len(names) > 1:
        raise InvalidInput("Give either memories or one folder.")
    paths, prefix = (None, folders[0]) if folders else (names or None, None)
    if options.undelete:
        return undeleting(paths, prefix)
    return RestoreTarget(named_version(ref, options.at, by=by), paths, prefix, text_only=options.text_only)


def _print_plan(store: Store, plan: RestorePlan, output: TextIO, *, with_diffs: bool) -> None:
    for change in plan.changes:
        print(escape_controls(f"{change.op:7}{change.path}{f' -> {change.to}' if change.to else ''}"), file=output)
    for skipped in plan.skipped:
        print(escape_controls(f"{'skip':7}{skipped.path}: {skipped.detail}"), file=output)
    for change in plan.changes if with_diffs else []:
        print(escape_controls(_diff(store, change)), end="", file=output)


def _diff(store: Store, change: PlannedChange) -> str:
    now, then = change.now, change.then
    try:
        old = None if now.deleted else (now.path, text_of(now))
        return diff_of_file(store, old, (change.target_path, text_of(then)) if then else None)
    except Damaged as error:
        # A restore is a way to replace a damaged text, so the preview must not fail on one.
        return f"{error.detail}\n"
