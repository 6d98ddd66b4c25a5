"""What the benchmarks share: the real histories, a place to work, and tables to print."""

import argparse
import json
import lzma
import shutil
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.servers import ReusableHome
from tests.support.api import put
from tests.support.processes import Home

HISTORIES = ("engineering-notes", "memory-bank-ja")
_OURS, _PREPARED = "made-by-a-benchmark", "prepared"
_STARTED = time.monotonic()


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=data_folder, help="the folder that holds engineering-notes.jsonl.xz")
    parser.add_argument("--keep", action="store_true", help="leave the stores and their databases, for profiling")
    return parser


def add_reuse_option(parser):
    parser.add_argument(
        "--reuse", type=Path, metavar="FOLDER", help="keep the stores in this folder, and use those that are there"
    )


def add_against_option(parser):
    parser.add_argument("--against", type=command, metavar="COMMAND", help="another `pastview` command to compare with")


def command(name):
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name!r} is not a command")
    return Path(path).absolute()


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
    """Return the live texts by path, after each batch."""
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
    """Yield a temporary folder for stores, and a new home in it."""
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


@contextmanager
def reusable_workplace(options, name, command=None):
    """Yield a folder and a home in it, as `workplace` does. With --reuse and a name, both are kept.

    A folder is used again only if `mark_prepared` was called for it.
    """
    is_reusable = options.reuse and name
    if is_reusable:
        folder = options.reuse.absolute() / name
        if folder.exists() and not is_prepared(folder):
            if not (folder / _OURS).exists():
                sys.exit(f"{folder} was not made by a benchmark. Give --reuse another folder.")
            shutil.rmtree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _OURS).touch()
    else:
        folder = Path(tempfile.mkdtemp(prefix="pastview-bench-"))
    folder.chmod(0o711)
    try:
        with closing(ReusableHome(folder / "home", command)) as home:
            yield folder, home
    finally:
        if options.keep:
            progress(f"Kept in {folder}")
        elif not is_reusable:
            shutil.rmtree(folder)


def mark_prepared(folder):
    (folder / _PREPARED).touch()


def prevent_reuse(folder):
    (folder / _PREPARED).unlink(missing_ok=True)


def is_prepared(folder):
    return (folder / _PREPARED).exists()


@contextmanager
def repeating(action, seconds):
    """Call `action` in another thread, with a pause of `seconds` before each call, until the block ends."""
    done = threading.Event()

    def repeat():
        while not done.wait(seconds):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def progress(message):
    print(f"[{time.monotonic() - _STARTED:5.0f} s] {message}", file=sys.stderr, flush=True)


def duration(milliseconds):
    return f"{milliseconds / 1000:.1f} s" if milliseconds >= 1000 else f"{milliseconds:.3g} ms"


def print_table(headings, rows):
    for row in [headings, ["---"] * len(headings), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
