import sys
from typing import Any

from console.doctor.server import examine
from console.management.base import PastviewCommand, say
from memory.text.encoding import printable


class Command(PastviewCommand):
    help = "Look for the usual faults of a set-up, and say how to mend each."
    needs_database = False

    def handle(self, *args: Any, **options: Any) -> None:
        levels = set()
        for finding in examine():
            levels.add(finding.level)
            say(f"{finding.level:9}{finding.subject}: {printable(finding.detail)}")
        if "fault" in levels:
            sys.exit(1)
