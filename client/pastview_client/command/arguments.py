"""The arguments of `pastview-client`. Each command's module is imported only when it runs, to keep the start quick."""

import argparse
import sys
from collections.abc import Callable
from importlib import import_module

from pastview_client._paths import as_folder
from pastview_client.errors import PastviewError

_AGENTS = ["claude-code", "openclaw"]
_EVAL = (
    "COMMAND gets the memory under test as the folder PASTVIEW_DIR, and as the task PASTVIEW_TASK. "
    "It exits with 0 for good, 125 if it can't tell, and any other status up to 127 for bad."
)


class _PrintVersion(argparse.Action):
    """Looks the version up only when it is asked for, since that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *arguments: object, **options: object) -> None:
        from importlib.metadata import version

        print(f"pastview-client {version('pastview-client')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Each command sets `run` to its module in this package and its function there."""
    parser = argparse.ArgumentParser(
        prog="pastview-client",
        description="Connect this machine to a Pastview server. "
        "PASTVIEW_URL, PASTVIEW_TOKEN and PASTVIEW_STORE override what was saved.",
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version and exit")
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

    bisect = commands.add_parser("bisect", help="find the version and the lines that make an eval fail", epilog=_EVAL)
    bisect.set_defaults(run=("experiments.commands", "bisect"))
    bisect.add_argument("--good", required=True, metavar="V", help="a version, tag or time at which the eval passes")
    bisect.add_argument("--bad", metavar="V", help="one at which it fails; default: the head")
    bisect.add_argument("--noisy", action="store_true", help="allow for an eval that is sometimes wrong")
    _add_eval_options(bisect, "with --noisy, how sure the answer must be; default: %(default)s")

    ablate = commands.add_parser("ablate", help="measure whether a line, memory or proposal helps", epilog=_EVAL)
    ablate.set_defaults(run=("experiments.commands", "ablate"))
    subject = ablate.add_mutually_exclusive_group(required=True)
    subject.add_argument("--memory", metavar="PATH", help="the memory to leave out")
    subject.add_argument("--proposal", type=int, metavar="ID", help="the open proposal to try")
    ablate.add_argument("--line", metavar="TEXT", help="leave out only the memory's line that contains this text")
    ablate.add_argument("--at", metavar="V", help="the version, tag or time of the memory; default: the head")
    ablate.add_argument("--pairs", type=_between(int, 5, 5000), default=20, metavar="N", help="default: %(default)s")
    ablate.add_argument("--score", action="store_true", help="compare the scores that the eval prints as its last line")
    _add_eval_options(ablate, "the confidence level of the interval; default: %(default)s")
    return parser


def _add_eval_options(command: argparse.ArgumentParser, confidence_help: str) -> None:
    add = command.add_argument
    add("--store", help="default: PASTVIEW_STORE, or the token's only store")
    add("--prefix", type=as_folder, default="", help="the store's folder that PASTVIEW_DIR stands for; default: all")
    add("--confidence", type=_between(float, 0.5, 0.999), default=0.95, metavar="P", help=confidence_help)
    add(
        "--threshold",
        type=_between(float, -1e99, 1e99),
        metavar="X",
        help="a run passes if it prints a score of X or more",
    )
    add("--budget", type=_between(int, 1, 10_000), default=200, metavar="RUNS", help="default: %(default)s")
    add("--timeout", type=_between(float, 0.1, 1e6), metavar="SECONDS", help='stop a run; it counts as "can\'t tell"')
    add("--jobs", type=_between(int, 1, 64), default=1, metavar="N", help="how many runs to make at a time")
    add("--start-over", action="store_true", help="don't resume the same command's unfinished experiment")
    add("--verbose", action="store_true", help="show the end of each run's output")
    add("--json", action="store_true", help="print the answer as one JSON object")
    add("command", nargs="+", metavar="COMMAND", help="the eval and its arguments, after --")


def _between(parse: Callable[[str], float], lowest: float, highest: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not lowest <= (value := parse(text)) <= highest:
            raise argparse.ArgumentTypeError(f"it must be from {lowest:g} to {highest:g}")
        return value

    return number


def _add_link_options(command: argparse.ArgumentParser, prefix_help: str) -> None:
    command.add_argument("--store", help="default: PASTVIEW_STORE, the folder's store, or the token's only store")
    command.add_argument("--prefix", type=as_folder, help=prefix_help)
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
