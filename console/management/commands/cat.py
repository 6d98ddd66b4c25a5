import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import PastviewCommand
from memory.core.errors import InvalidInput
from memory.text.format.file_history import read_file_at
from memory.text.format.history_block import NewerFormat
from memory.text.format.memory_file import parse_file


class Command(PastviewCommand):
    help = "Print a memory's text from its file alone, with no database."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a memory file")
        parser.add_argument("--at", type=int, metavar="VERSION", help="a version's number (default: the present)")
        parser.add_argument(
            "--include-legacy", action="store_true", help="with --at, also read the text from before an upgrade"
        )

    def run(self, options: Namespace) -> None:
        try:
            file = parse_file(options.file.read_bytes())
        except OSError as error:
            raise InvalidInput(f"{options.file} can't be read: {error.strerror}.") from error
        except NewerFormat as error:
            raise InvalidInput(f"{options.file} can't be read. {error}") from error
        sys.stdout.buffer.write(read_file_at(file, options.at, include_legacy=options.include_legacy))
