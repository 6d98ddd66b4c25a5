"""What the commands that read a store share: the store, the version, and how they print."""

import json
import re
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any

from ninja.responses import NinjaJSONEncoder
from pydantic import BaseModel

from console.management.base import command_caller, only_store, say
from memory.history.tags import named_view
from memory.ledger.models import Ref, Store
from memory.ledger.read.views import PRESENT, ViewRequest
from memory.ledger.ref_lookup import resolve_ref
from memory.text.diff.edits import unified_diff
from memory.text.encoding import decode

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def add_reading_options(parser: ArgumentParser, *, at: str = "default: the present") -> None:
    parser.add_argument("--store", metavar="NAME", help="needed if there are several")
    parser.add_argument("--at", metavar="WHEN", help=f"a version, a tag or a time; {at}")
    parser.add_argument("--branch", metavar="NAME", help="default: the main line")
    parser.add_argument("--json", action="store_true", help="print JSON, in the API's shapes")


def chosen_ref(options: dict[str, Any]) -> Ref:
    return resolve_ref(only_store(options["store"]), options["branch"], by=command_caller())


def view_at(store: Store, name: str | None) -> ViewRequest:
    return PRESENT if name is None else named_view(store, name)


def say_json(answer: BaseModel) -> None:
    say(json.dumps(answer.model_dump(), cls=NinjaJSONEncoder))


def harmless(text: str) -> str:
    """Memory text must not steer a terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found.group()):02x}", text.replace("\r\n", "\n"))


def diff_of_file(store: Store, old: tuple[str, bytes] | None, new: tuple[str, bytes] | None) -> str:
    """Return a unified diff between two sides, each a path with its text. None is a side without the file."""
    names = f"a/{old[0]}" if old else "/dev/null", f"b/{new[0]}" if new else "/dev/null"
    before, after = (decode(side[1], store.encodings).text if side else "" for side in (old, new))
    return unified_diff(before, after, *names) or "--- {}\n+++ {}\n".format(*names)


def write_text(text: bytes, encodings: Sequence[str]) -> None:
    """Exact in a pipe, and harmless on a terminal."""
    sys.stdout.buffer.write(harmless(decode(text, encodings).text).encode() if sys.stdout.isatty() else text)
    sys.stdout.flush()


def positive(text: str) -> int:
    if not 0 < int(text) < 2**31:
        raise ValueError
    return int(text)
