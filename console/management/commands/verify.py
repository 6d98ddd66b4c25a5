import sys
from argparse import ArgumentParser, Namespace

from console.management.base import PastviewCommand, chosen_stores, progress_lines, say
from memory.access import audit
from memory.core.errors import PastviewError
from memory.ledger.models import Store
from memory.ledger.worktree.scan import tidy_up
from memory.stores.verify.run import verify


class Command(PastviewCommand):
    help = "Check every store and the audit log; exit with 0 only if nothing is wrong."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--store", metavar="NAME", help="only this store (default: all)")
        parser.add_argument("--deep", action="store_true", help="rebuild every version, and read every file")
        parser.add_argument("--repair", action="store_true", help="repair what can be repaired")

    def run(self, options: Namespace) -> None:
        sound = [self._check_store(store, options) for store in chosen_stores(options.store)]
        breaks = list(audit.breaks(audit.SERVER_CHAIN))
        say("\n  ".join([f"The server's audit log is {'damaged:' if breaks else 'sound.'}", *breaks]))
        if breaks or not all(sound):
            sys.exit(1)

    def _check_store(self, store: Store, options: Namespace) -> bool:
        progress, repair = progress_lines(f"Checking {store.name}"), options.repair
        try:
            report = verify(store, by=self.caller, deep=options.deep, repair=repair, progress=progress)
        except PastviewError as error:
            say(f"{store.name} can't be checked: {error.detail}")
            return False
        if repair:
            tidy_up(store)
        say(f"{store.name} is {'not sound:' if report.findings else 'sound.'}")
        for label, findings in (("", report.findings), ("repaired: ", report.repaired)):
            for finding in findings:
                say(f"  {label}{finding.path or finding.kind}: {finding.detail}")
        if report.findings and not repair:
            say("  Nothing was changed. --repair fixes what it can.")
        return not report.findings
