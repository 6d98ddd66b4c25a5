"""The arguments of `pastview-client`. Each command's module is imported only when it runs, to keep the start quick."""

import argparse
import sys
from importlib import import_module

from pastview_client.errors import PastviewError


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Each command sets `run` to its module in this package and its function there."""
    parser = argparse.ArgumentParser(
        prog="pastview-client",
        description="Connect this machine to a Pastview server. "
        "PASTVIEW_URL, PASTVIEW_TOKEN and PASTVIEW_STORE override what was saved.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    login = commands.add_parser("login", help="get a personal token, which you approve in the console")
    login.add_argument("url", metavar="URL", help="the server's address")
    login.add_argument("--machine", metavar="NAME", help="the name to show in the console (default: the machine's)")
    login.add_argument("--no-browser", dest="browser", action="store_false", help="only print the page's address")
    login.set_defaults(run=("login", "log_in"))

    logout = commands.add_parser("logout", help="revoke the personal token, and remove it from this machine")
    logout.add_argument("url", nargs="?", metavar="URL", help="the server (default: that of the newest login)")
    logout.set_defaults(run=("login", "log_out"))

    sync = commands.add_parser("sync", help="keep a folder in step with a store, in both directions")
    sync.set_defaults(run=("sync.commands", "sync"))
    sync.add_argument("folder", metavar="DIR")
    sync.add_argument("--store", help="default: PASTVIEW_STORE, the folder's store, or the token's only store")
    sync.add_argument("--prefix", help="the store's folder that DIR stands for; default: all that the token can read")
    sync.add_argument("--watch", action="store_true", help="keep running, and sync each change as it happens")
    after_loss = sync.add_mutually_exclusive_group()
    after_loss.add_argument("--confirm-deletes", action="store_true", help="delete what an emptied folder has lost")
    after_loss.add_argument("--start-over", action="store_true", help="sync as if for the first time, deleting nothing")

    status = commands.add_parser("status", help="show what is synced, waiting, held for review or refused")
    status.set_defaults(run=("sync.commands", "status"))
    return parser


def main() -> None:
    options = build_parser().parse_args()
    module, function = options.run
    try:
        sys.exit(getattr(import_module(f"pastview_client.command.{module}"), function)(options))
    except (PastviewError, OSError) as error:
        sys.exit(f"pastview-client: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
