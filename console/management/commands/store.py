from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from console.management.base import (
    PastviewCommand,
    add_confirmation_options,
    add_subcommands,
    execute_if_confirmed,
    progress_lines,
    say,
    show_table,
)
from console.management.registering import add_store_options, register
from memory.core.errors import InvalidInput
from memory.history.extent import history_extent
from memory.ledger.models import MergePolicy, Mode, Store
from memory.ledger.stores import all_stores, configure_store, get_store, make_empty_directory
from memory.ledger.worktree.scan import pending_paths, tidy_up
from memory.operations.base import execute, preview
from memory.search.index.vector_rows import SetHistoryVectors
from memory.stores.importers.first_scan import first_scan
from memory.stores.kept_directories import add_kept_store
from memory.stores.lost_directory import ConfirmLoss, RewriteDirectory
from memory.stores.modes import SwitchMode
from memory.stores.removal import RemoveStore
from memory.text.paths import DEFAULT_EXCLUDES

_SETTINGS = (
    "patterns",
    "excludes",
    "skip_repositories",
    "merge_policy",
    "source_fields",
    "protected_paths",
    "protected_types",
    "review_suspicious_writes",
    "judge_pairs_with_model",
    "encodings",
    "max_block_bytes",
    "root",
    "lock_folder",
)


class Command(PastviewCommand):
    help = "Add, list, configure, rewrite and remove stores."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subcommand = add_subcommands(parser)
        add = subcommand("add", "register a directory and scan it; a running server will watch it")
        add.add_argument(
            "directory",
            nargs="?",
            type=Path,
            metavar="DIR",
            help="a directory of memories; without it, give --store NAME, and the server creates one",
        )
        add_store_options(add)
        subcommand("list", "list the stores")
        change = subcommand("set", "change a store's settings")
        change.add_argument("name", metavar="NAME", help="the store")
        change.add_argument("--patterns", nargs="+", metavar="GLOB", help="the names of memory files, such as '*.md'")
        change.add_argument("--excludes", nargs="*", metavar="PATTERN", help="the paths to leave out, as in .gitignore")
        change.add_argument(
            "--skip-repositories", action=BooleanOptionalAction, help="whether to leave out nested git repositories"
        )
        change.add_argument(
            "--history-vectors", action=BooleanOptionalAction, help="whether search keeps replaced passages' vectors"
        )
        change.add_argument(
            "--merge-policy",
            choices=MergePolicy.values,
            help="how to merge a write that is based on an older version: by lines, by the chat model or by a person",
        )
        change.add_argument(
            "--source-fields",
            nargs="*",
            metavar="FIELD",
            help="the fields in which an outside edit may name its source",
        )
        change.add_argument(
            "--protected-paths",
            nargs="*",
            metavar="PATTERN",
            help="the paths whose changes need a review, as in .gitignore",
        )
        change.add_argument(
            "--protected-types",
            nargs="*",
            metavar="TYPE",
            help="the values of the field memory_type or kind whose memories' changes need a review",
        )
        change.add_argument(
            "--review-suspicious-writes",
            action=BooleanOptionalAction,
            help="whether writes that add a secret, hidden text or a planted instruction become proposals",
        )
        change.add_argument(
            "--judge-pairs-with-model",
            action=BooleanOptionalAction,
            help="whether similar lines are sent to the chat model, to find more duplicates and contradictions",
        )
        change.add_argument(
            "--encodings",
            nargs="*",
            metavar="NAME",
            help="encodings to try for files that are not UTF-8; give no name for the default",
        )
        change.add_argument(
            "--max-block-bytes",
            type=int,
            metavar="BYTES",
            help="the size limit of a history block, or 0 for the default",
        )
        change.add_argument("--root", type=Path, metavar="DIR", help="where the directory has moved to")
        change.add_argument(
            "--lock-folder",
            type=Path,
            metavar="DIR",
            help="where the store's lock files are; stop all servers before changing it",
        )
        mode = subcommand("mode", "switch a store's mode, after a preview")
        rewrite = subcommand("rewrite", "write a lost directory's files again from the database")
        loss = subcommand("confirm-loss", "record a lost directory's files as deleted")
        remove = subcommand(
            "remove", "delete a store's history, after a preview; a directory that the server created is deleted too"
        )
        for action in (mode, rewrite, loss, remove):
            action.add_argument("name", metavar="NAME", help="the store")
        for action in (mode, loss, remove):
            add_confirmation_options(action)
        mode.add_argument("mode", choices=Mode.values, help="the new mode")
        rewrite.add_argument("--to", type=Path, metavar="DIR", help="move the store to this new directory")
        remove.add_argument(
            "--keep-files",
            action="store_true",
            help="leave the directory as it is, with the history blocks in its files",
        )

    def add(self, options: Namespace) -> None:
        if options.directory is None:
            if not options.store:
                raise InvalidInput("Name a directory, or pass --store NAME to have the server create one.")
            excludes = [*dict.fromkeys([*DEFAULT_EXCLUDES, *options.exclude])]
            mode = options.mode and Mode(options.mode)
            kept = add_kept_store(options.store, by=self.caller, mode=mode, excludes=excludes)
            say(f"The store {kept.name} is ready ({kept.mode} mode). The server keeps its files in {kept.root}.")
        elif store := register(options):
            first_scan(store, progress_lines(f"Scanning {store.name}"))
            say(f"{store.root} is the store {store.name} ({store.mode} mode). {history_extent(store).summary}")

    def list(self, options: Namespace) -> None:
        rows = [[s.name, s.mode, s.root, " ".join(s.patterns), " ".join(s.excludes)] for s in all_stores()]
        show_table(["Name", "Mode", "Directory", "Patterns", "Excludes"], rows)

    def set(self, options: Namespace) -> None:
        chosen = {name: getattr(options, name) for name in _SETTINGS}
        if all(value is None for value in [*chosen.values(), options.history_vectors]):
            raise InvalidInput("Name a setting to change. `pastview store set --help` lists them.")
        store = configure_store(get_store(options.name), by=self.caller, **chosen)
        if options.history_vectors is not None:
            execute(SetHistoryVectors(store, options.history_vectors), by=self.caller)
        say(f"The settings of {store.name} are saved.")

    def mode(self, options: Namespace) -> None:
        store, mode = get_store(options.name), Mode(options.mode)
        operation = SwitchMode(store, mode)
        plan = preview(operation, by=self.caller)
        say(plan.summary)
        if execute_if_confirmed(operation, plan, options, progress=progress_lines("Switching")):
            tidy_up(store)
            say(f"{store.name} is in {mode} mode.{_pending_note(store)}")

    def rewrite(self, options: Namespace) -> None:
        store = get_store(options.name)
        if options.to:
            store = configure_store(store, by=self.caller, root=make_empty_directory(options.to))
        written = execute(RewriteDirectory(store), by=self.caller, progress=progress_lines("Writing"))
        say(f"Files written again in {store.root}: {len(written.paths):,}.{_pending_note(store)}")

    def confirm_loss(self, options: Namespace) -> None:
        operation = ConfirmLoss(get_store(options.name))
        plan = preview(operation, by=self.caller)
        say(f"Files to record as deleted: {len(plan.paths):,}. Their history stays.")
        if execute_if_confirmed(operation, plan, options):
            say("The deletes are recorded.")

    def remove(self, options: Namespace) -> None:
        store = get_store(options.name)
        operation = RemoveStore(store, options.keep_files)
        plan = preview(operation, by=self.caller)
        say(f"Revisions that are dropped for good: {plan.revisions:,}. `pastview backup` would keep them.")
        if plan.kept_directory:
            say(f"{plan.kept_directory} is deleted with all its files. --keep-files would leave it.")
        else:
            say(f"Files that lose their history block: {len(plan.stripped):,}.")
            say("\n  ".join([f"Files marked deleted, which are removed: {len(plan.removed):,}.", *plan.removed]))
        if plan.revived:
            say("\n  ".join(["Files marked deleted that were written to since, and so stay:", *plan.revived]))
        if execute_if_confirmed(operation, plan, options, word=store.name, progress=progress_lines("Cleaning")):
            say(f"The store {store.name} is removed.")


def _pending_note(store: Store) -> str:
    pending = pending_paths(store)
    return f" Files that could not be written yet (see `pastview verify`): {len(pending):,}." if pending else ""
