from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import PastviewCommand, progress_lines, say
from memory.stores.backup import write_backup


class Command(PastviewCommand):
    help = "Write one archive of all stores, users, tokens and audit logs. The server can keep running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the zip archive to create")

    def run(self, options: Namespace) -> None:
        manifest = write_backup(options.file, by=self.caller, progress=progress_lines("Tables written"))
        for name, head in manifest["heads"].items():
            say(f"{name} is backed up to version {head}.")
        say(f"Wrote {options.file} ({options.file.stat().st_size:,} bytes). `pastview recover` loads it.")
