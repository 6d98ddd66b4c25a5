"""The options with which `serve`, `watch` and `store add` register a directory as a store."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import command_caller, progress_lines, say
from memory.core.errors import Conflict, InvalidInput
from memory.db.locks import LockSpace, locked
from memory.ledger.models import Mode, Store
from memory.ledger.stores import add_store, agent_sign, configure_store, store_at
from memory.operations.base import execute, preview
from memory.stores.importers.first_scan import first_scan
from memory.stores.modes import SwitchMode
from memory.text.paths import DEFAULT_EXCLUDES


def add_store_options(parser: ArgumentParser) -> None:
    parser.add_argument("--store", metavar="NAME", help="the store's name (default: the folder's)")
    parser.add_argument(
        "--mode",
        choices=Mode.values,
        help="inline also keeps history inside each file; observe does not (default: detected)",
    )
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="PATTERN",
        help="also leave out what matches, as in .gitignore; may be repeated",
    )


def register(options: Namespace) -> Store | None:
    """Return the store for the DIR argument, adding it if it is new, and apply --mode and --exclude to it."""
    directory: Path | None = options.directory
    name, mode, excludes = options.store, options.mode, options.exclude
    if directory is None:
        if name or mode or excludes:
            raise InvalidInput("--store, --mode and --exclude describe a directory; name one.")
        return None
    directory = directory.expanduser()
    # Several servers may start on one new directory at once.
    with locked(LockSpace.STORES):
        if (store := store_at(directory)) is None:
            return _add(directory, name, mode and Mode(mode), excludes)
    if name and name != store.name:
        raise Conflict(f"{store.root} is already the store {store.name}.")
    if mode and mode != store.mode:
        first_scan(store)
        operation = SwitchMode(store, Mode(mode))
        say(f"Switching {store.name} to {mode} mode. {preview(operation, by=command_caller()).summary}")
        execute(operation, by=command_caller(), progress=progress_lines("Switching"))
    if more := [pattern for pattern in excludes if pattern not in store.excludes]:
        return configure_store(store, by=command_caller(), excludes=[*store.excludes, *more])
    return store


def _add(directory: Path, name: str | None, mode: Mode | None, excludes: list[str]) -> Store:
    excludes = list(dict.fromkeys([*DEFAULT_EXCLUDES, *excludes]))
    store = add_store(directory, by=command_caller(), name=name, mode=mode, excludes=excludes)
    if not mode and (sign := agent_sign(Path(store.root))):
        say(
            f"{store.root} contains {sign}, which shows that an agent opens these files itself. It is observed: "
            "history stays in the database, and no history block is written. To keep history inside the "
            "files as well, pass --mode inline."
        )
    return store
