"""The base classes of the commands, and their shared ways to confirm a change and to print tables and progress."""

import os
import pwd
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.db import OperationalError
from rich.console import Console
from rich.table import Table
from rich.text import Text

from console.database.embedded import embedded_server
from console.database.prepare import prepare_database
from console.runtime.signals import exiting_on_signals
from memory.access.roles import Actor, ActorKind, Caller, Role, Source
from memory.core.errors import InvalidInput, PastviewError
from memory.ledger.models import Store
from memory.ledger.progress import Progress, no_progress
from memory.ledger.stores import all_stores, get_store
from memory.operations.base import Operation, PlanT, execute

_DJANGO_OPTIONS = {"--version", "-v", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color"}
_PROGRESS_SECONDS = 2


class PastviewCommand(BaseCommand):
    """The base of every command. It prepares the database, and turns errors into a message and an exit status."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = _DJANGO_OPTIONS
    needs_database = True
    runs_server = False

    @cached_property
    def caller(self) -> Caller:
        return command_caller()

    def run(self, options: Namespace) -> None:
        """Do the command's work. By default, call the method that is named after the subcommand in `action`."""
        getattr(self, options.action.replace("-", "_"))(options)

    def handle(self, *args: Any, **options: Any) -> None:
        self.run(Namespace(**options))

    def run_from_argv(self, argv: list[str]) -> None:
        with exiting_on_signals():
            super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> None:
        try:
            if self.needs_database:
                if not self.runs_server:
                    warn_if_url_is_set(needs_store=isinstance(self, StoreCommand))
                prepare_database()
            super().execute(*args, **options)
        except PastviewError as error:
            sys.exit(f"pastview: {error.detail} ({error.code})")
        except OperationalError as error:
            sys.exit(f"pastview: the database failed: {error}")
        except BrokenPipeError:
            # The reader, such as `head`, has closed the pipe. Python would print an error when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except EOFError:
            sys.exit(130)


class StoreCommand(PastviewCommand):
    """A command that works on one existing store, which `--store` names."""

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.add_argument("--store", metavar="NAME", help="the store, if there are several")
        return parser

    def handle(self, *args: Any, **options: Any) -> None:
        self.store = self.choose_store(Namespace(**options))
        super().handle(*args, **options)

    def choose_store(self, options: Namespace) -> Store:
        return only_store(options.store)


def warn_if_url_is_set(*, needs_store: bool = False) -> None:
    """Tell someone who has set the client's PASTVIEW_URL that the command does not go to that server."""
    if not os.environ.get("PASTVIEW_URL"):
        return
    place = "the database in PASTVIEW_DATABASE_URL" if settings.DATABASE_URL else f"the home {settings.HOME}"
    local = f"This command is local: it works on {place}, and ignores PASTVIEW_URL."
    if needs_store and not settings.DATABASE_URL and not embedded_server(settings.HOME).exists():
        raise InvalidInput(
            f"{local} That home has no database. "
            "Run the command where the server runs, or use the console, the API or the client."
        )
    print(f"pastview: {local}", file=sys.stderr)


def command_caller() -> Caller:
    """Return the operating system's user as an owner. Whoever can run commands can read the database anyway."""
    try:
        name = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        name = f"uid {os.geteuid()}"
    return Caller(Actor(ActorKind.COMMAND, name), Source.COMMAND, Role.OWNER)


def chosen_stores(name: str | None) -> list[Store]:
    return [get_store(name)] if name else list(all_stores())


def say(line: str = "") -> None:
    # One write, since an unbuffered `print` lets another thread's log line come between the text and its line end.
    print(f"{line}\n", end="", flush=True)


def add_subcommands(parser: ArgumentParser) -> Callable[[str, str], ArgumentParser]:
    """Give a command subcommands, and return a function that adds one with a name and a summary."""
    subcommands = parser.add_subparsers(dest="action", required=True)

    def add(name: str, summary: str) -> ArgumentParser:
        return subcommands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    return add


def add_confirmation_options(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show what would happen, and stop")
    parser.add_argument("--yes", action="store_true", help="go on without asking")


def execute_if_confirmed(
    operation: Operation[PlanT],
    shown: PlanT,
    options: Namespace,
    *,
    word: str = "yes",
    progress: Progress = no_progress,
) -> PlanT | None:
    """Ask whether to go on, and apply the plan that was shown. Return None after a dry run.

    Without a terminal or --yes, exit with an error, so that a script notices.
    """
    if options.dry_run:
        return None
    if not (options.yes or (sys.stdin.isatty() and input(f"Type {word} to go on: ").strip() == word)):
        sys.exit("pastview: nothing was changed. To go on without being asked, pass --yes.")
    # With --yes nobody has read the preview, and a write that outdates it must not fail a script on a busy store.
    expected = None if options.yes and not operation.applies_earlier_plans else shown
    reason = getattr(options, "reason", "")
    return execute(operation, by=command_caller(), reason=reason, expected_plan=expected, progress=progress)


def only_store(name: str | None) -> Store:
    """Return the store with this name or, with no name, the only store that exists."""
    stores = chosen_stores(name)
    if len(stores) != 1:
        raise InvalidInput(f"Name a store with --store: {', '.join(s.name for s in stores) or 'there is none yet'}.")
    return stores[0]


def show_table(headings: list[str], rows: Sequence[Sequence[object]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def progress_lines(label: str, *, in_background: bool = False) -> Progress:
    """Return a progress callback that prints a line every few seconds, so that quick work prints nothing."""
    due = time.monotonic() + _PROGRESS_SECONDS

    def report(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            # A program that parses a server's JSON log must find nothing else on standard error.
            stream = sys.stdout if settings.LOG_FORMAT == "json" and in_background else sys.stderr
            print(f"{label}: {done:,} of {total:,}\n", end="", file=stream, flush=True)
            due = time.monotonic() + _PROGRESS_SECONDS

    return report
