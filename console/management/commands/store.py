from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from console.management.base import PastviewCommand, command_caller, progress_lines, say, show_table
from console.management.registering import add_store_options, register
from memory.ledger.first_scan import first_scan
from memory.ledger.stores import all_stores, configure_store, get_store


class Command(PastviewCommand):
    help = "Add and list stores, and change their settings."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="register a directory and scan it; a running server takes it up")
        add.add_argument("directory", type=Path, metavar="DIR", help="a directory of memories")
        add_store_options(add)
        actions.add_parser("list", help="list the stores")
        change = actions.add_parser("set", help="change a store's settings")
        change.add_argument("name", metavar="NAME", help="the store")
        change.add_argument("--patterns", nargs="+", metavar="GLOB", help="the names of memory files, such as '*.md'")
        change.add_argument("--excludes", nargs="*", metavar="PATTERN", help="all that is left out, as in .gitignore")
        change.add_argument(
            "--skip-repositories", action=BooleanOptionalAction, help="whether to leave out nested git repositories"
        )
        change.add_argument("--root", type=Path, metavar="DIR", help="where the directory has moved to")
        change.add_argument("--lock-folder", type=Path, metavar="DIR", help="stop all servers before changing this")

    def handle(self, *args: Any, **options: Any) -> None:
        getattr(self, options["action"])(options)

    def add(self, options: dict[str, Any]) -> None:
        if store := register(options):
            first_scan(store, progress_lines(f"Scanning {store.name}"))
            say(f"{store.root} is the store {store.name} ({store.mode} mode).")

    def list(self, options: dict[str, Any]) -> None:
        rows = [[s.name, s.mode, s.root, " ".join(s.patterns), " ".join(s.excludes)] for s in all_stores()]
        show_table(["Name", "Mode", "Directory", "Patterns", "Excludes"], rows)

    def set(self, options: dict[str, Any]) -> None:
        chosen = {key: options[key] for key in ("patterns", "excludes", "skip_repositories", "root", "lock_folder")}
        store = configure_store(get_store(options["name"]), by=command_caller(), **chosen)
        say(f"The settings of {store.name} are saved.")
