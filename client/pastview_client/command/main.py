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
    parser.add_subparsers(required=True, metavar="COMMAND")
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
