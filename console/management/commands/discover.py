import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.management.base import PastviewCommand, say, show_table
from memory.disk.discovery import discover


class Command(PastviewCommand):
    help = "List the memory folders of well-known agents on this machine."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "projects",
            nargs="*",
            type=Path,
            metavar="DIR",
            help="where to look for projects, three folders deep (default: here and your home folder)",
        )

    def run(self, options: Namespace) -> None:
        places = discover(Path.home(), options.projects or [Path.cwd(), Path.home()])
        if not places:
            say("No memory folder of Claude Code, OpenClaw, Letta, OpenViking or Cline was found.")
            return
        show_table(["Agent", "Files", "Folder"], [[place.agent, f"{place.files:,}", place.folder] for place in places])
        say("\nThese agents open their files themselves, so observe them:")
        say(f"  pastview serve {shlex.quote(str(places[0].folder))} --mode observe")
