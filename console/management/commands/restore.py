import sys
from argparse import ArgumentParser
from typing import Any

from console.api.restores import RestoreOut
from console.management.base import (
    PastviewCommand,
    add_confirmation_options,
    command_caller,
    confirmed,
    say,
)
from console.management.reading import add_reading_options, chosen_line, harmless, say_json
from memory.errors import InvalidInput
from memory.ledger.restore import apply_restore
from memory.ledger.restore_plan import Target, plan_restore
from memory.ledger.tags import named_version
from memory.ledger.writes import check_reason


class Command(PastviewCommand):
    help = "Put memories back as they were, after a preview."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "paths", nargs="*", metavar="PATH", help="memories, or one folder with its slash; default: all"
        )
        add_reading_options(parser, at="what to go back to", required=True)
        parser.add_argument("--reason", default="", help="why; it is kept with the change")
        add_confirmation_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        store, by, paths = chosen_line(options), command_caller(), options["paths"]
        if not options["dry_run"]:
            check_reason(options["reason"])
        folders = [path for path in paths if path.endswith("/")]
        if folders and len(paths) > 1:
            raise InvalidInput("Give either memories or one folder.")
        version = named_version(store, options["at"], by=by)
        plan = plan_restore(
            store, Target(version, None, folders[0]) if folders else Target(version, paths or None), by=by
        )
        # With --json, the preview must stay out of standard output.
        preview = sys.stderr if options["json"] else sys.stdout
        for change in plan.changes:
            print(harmless(f"{change.op:7}{change.path}{f' -> {change.to}' if change.to else ''}"), file=preview)
        for skipped in plan.skipped:
            print(harmless(f"{'skip':7}{skipped.path}: {skipped.detail}"), file=preview)
        head, outcome = plan.head, f"Files that would change: {len(plan.changes):,}."
        if plan.changes and confirmed(options):
            head = apply_restore(store, plan, by=by, reason=options["reason"])
            outcome = f"Files restored: {len(plan.changes):,}, as version {head}."
        if options["json"]:
            say_json(RestoreOut.of(plan, head))
            return
        say(outcome)
