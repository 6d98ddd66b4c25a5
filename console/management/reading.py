"""The base class and the output helpers of the commands that read a store's history."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from django.core.management.base import CommandParser
from ninja.responses import NinjaJSONEncoder
from pydantic import BaseModel

from console.management.base import StoreCommand, say
from memory.history.tags import named_view
from memory.ledger.models import Ref, Store
from memory.ledger.read.views import PRESENT, ViewRequest
from memory.ledger.ref_lookup import resolve_ref
from memory.text.diff.edits import unified_diff
from memory.text.encoding import decode

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class ReadingCommand(StoreCommand):
    """A command that takes `--at`, `--branch` and `--json`."""

    at_help = "the version to read (default: the present)"

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.add_argument("--at", metavar="WHEN", help=f"{self.at_help}; give a version, a tag or a time")
        parser.add_argument("--branch", metavar="NAME", help="the branch to use (default: main)")
        parser.add_argument("--json", action="store_true", help="print JSON, in the same format as the API")
        return parser

    def ref(self, options: Namespace) -> Ref:
        return resolve_ref(self.store, options.branch, by=self.caller)

    def view_request(self, options: Namespace) -> ViewRequest:
        return PRESENT if options.at is None else named_view(self.store, options.at)


def say_json(answer: BaseModel) -> None:
    say(json.dumps(answer.model_dump(), cls=NinjaJSONEncoder))


def escape_controls(text: str) -> str:
    """Escape control characters, so that a memory's text can't send commands to the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match.group()):02x}", text.replace("\r\n", "\n"))


def diff_of_file(store: Store, old: tuple[str, bytes] | None, new: tuple[str, bytes] | None) -> str:
    """Return a unified diff between two sides, each a path with its text. None is a side without the file."""
    names = f"a/{old[0]}" if old else "/dev/null", f"b/{new[0]}" if new else "/dev/null"
    before, after = (decode(side[1], store.encodings).text if side else "" for side in (old, new))
    return unified_diff(before, after, *names) or "--- {}\n+++ {}\n".format(*names)


def write_text(text: bytes, encodings: Sequence[str]) -> None:
    """Print a text byte for byte to a pipe, or with its control characters escaped to a terminal."""
    sys.stdout.buffer.write(escape_controls(decode(text, encodings).text).encode() if sys.stdout.isatty() else text)
    sys.stdout.flush()


def positive_int(text: str) -> int:
    if not 0 < int(text) < 2**31:
        raise ValueError
    return int(text)
