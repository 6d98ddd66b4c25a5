"""The arguments of `pastview-client`. Each command's module is imported only when it runs, to keep the start quick."""

import argparse
import sys
from importlib import import_module

from pastview_client.errors import PastviewError

_AGENTS = ["claude-code", "openclaw"]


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
    _add_link_options(sync, "the store's folder that DIR stands for; default: all that the token can read")
    sync.add_argument("--watch", action="store_true", help="keep running, and sync each change as it happens")

    connect = commands.add_parser("connect", help="sync an agent's memory in this project, and record its sessions")
    connect.set_defaults(run=("agents.commands", "connect"))
    connect.add_argument("agent", choices=_AGENTS)
    _add_link_options(connect, "the store's folder for this project; default: one that is the same on each machine")
    connect.add_argument(
        "--content",
        action=argparse.BooleanOptionalAction,
        help="whether to send prompts, and the arguments and results of tool calls; default: as before, or else yes",
    )

    disconnect = commands.add_parser("disconnect", help="remove the hooks of this project; its memory files stay")
    disconnect.set_defaults(run=("agents.commands", "disconnect"))
    disconnect.add_argument("agent", nargs="?", choices=_AGENTS, help="default: the only one that is connected here")
    disconnect.add_argument("--project", metavar="DIR", help="default: the project of the current directory")

    status = commands.add_parser("status", help="show what is connected, waiting, held for review or refused")
    status.set_defaults(run=("sync.commands", "status"))
    return parser


def _add_link_options(command: argparse.ArgumentParser, prefix_help: str) -> None:
    command.add_argument("--store", help="default: PASTVIEW_STORE, the folder's store, or the token's only store")
    command.add_argument("--prefix", help=prefix_help)
    after_loss = command.add_mutually_exclusive_group()
    after_loss.add_argument("--confirm-deletes", action="store_true", help="delete what an emptied folder has lost")
    after_loss.add_argument("--start-over", action="store_true", help="sync as if for the first time, deleting nothing")


def run_command() -> None:
    options = build_parser().parse_args()
    module, function = options.run
    try:
        sys.exit(getattr(import_module(f"pastview_client.command.{module}"), function)(options))
    except (PastviewError, OSError) as error:
        sys.exit(f"pastview-client: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
