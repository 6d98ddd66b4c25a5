import sys
from argparse import Namespace

from console.doctor.server import examine
from console.management.base import PastviewCommand, say
from memory.text.encoding import printable


class Command(PastviewCommand):
    help = "Check the installation for common problems, and say how to fix each."
    needs_database = False

    def run(self, options: Namespace) -> None:
        levels = set()
        for finding in examine():
            levels.add(finding.level)
            say(f"{finding.level:9}{finding.subject}: {printable(finding.detail)}")
        if "fault" in levels:
            sys.exit(1)
