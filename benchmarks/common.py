"""What the benchmarks share: the real histories, a place to work, and tables to print."""

import argparse
import json
import lzma
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from tests.support.api import put
from tests.support.processes import Home

HISTORIES = ("engineering-notes", "memory-bank-ja")
_STARTED = time.monotonic()


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=data_folder, help="the folder that holds engineering-notes.jsonl.xz")
    parser.add_argument("--keep", action="store_true", help="leave the stores and their databases, for profiling")
    return parser


def data_folder(name):
    if not (Path(name) / "engineering-notes.jsonl.xz").exists():
        raise argparse.ArgumentTypeError(f"{name!r} holds no engineering-notes.jsonl.xz; see benchmarks/README.md")
    return Path(name)


def batches_of(data, history):
    with lzma.open(data / f"{history}.jsonl.xz") as lines:
        return [json.loads(line) for line in lines]


def chat_batches(data):
    """Return the Chinese chats as one batch for each day, with one file for each user."""
    days = defaultdict(list)
    for user, record in json.loads((data / "chats-zh.json").read_bytes()).items():
        for day, turns in record["history"].items():
            lines = (f"用户：{turn['query']}\nAI：{turn['response']}\n" for turn in turns)
            days[day].append(put(f"{user}/{day}.md", "\n".join([f"# {day}\n", *lines])))
    return [{"changes": days[day]} for day in sorted(days)]


def states_of(batches):
    """The live texts by path, after each batch."""
    texts, states = {}, []
    for batch in batches:
        earlier, texts = texts, dict(texts)
        for change in batch["changes"]:
            if change["op"] == "put":
                texts[change["path"]] = change["text"]
            else:
                del texts[change["path"]]
                if change["op"] == "rename":
                    texts[change["to"]] = earlier[change["path"]]
        states.append(texts)
    return states


@contextmanager
def workplace(keep, **variables):
    """A new home, in a folder that is free for stores too."""
    folder = Path(tempfile.mkdtemp(prefix="pastview-bench-"))
    folder.chmod(0o711)
    home = Home(folder / "home", **variables)
    try:
        yield folder, home
    finally:
        home.close()
        if keep:
            progress(f"Kept in {folder}")
        else:
            shutil.rmtree(folder)


def progress(message):
    print(f"[{time.monotonic() - _STARTED:5.0f} s] {message}", file=sys.stderr, flush=True)


def print_table(headings, rows):
    for row in [headings, ["---"] * len(headings), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
