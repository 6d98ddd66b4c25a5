"""Finds the Unicode spelling in which a path is stored. "é" can be one character (NFC) or two (NFD).

Paths are stored as the disk has them, so a caller's path is translated before it is looked up. The caller's
spelling wins whenever it exists. A path with only one spelling, such as any ASCII path, costs no query.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import takewhile

from memory.access.roles import Caller
from memory.access.visibility import ALL_PATHS, Visibility
from memory.ledger.models import OPEN, Ref
from memory.ledger.read import queries
from memory.ledger.read.queries import Presence
from memory.ledger.read.views import View
from memory.text.paths import composed, folders_of, has_other_spellings, spellings


@dataclass(frozen=True)
class Speller:
    """Translates paths into the spellings that a ref has at a version, by default at its head."""

    ref: Ref
    visibility: Visibility = ALL_PATHS
    version: int = OPEN - 1
    own: Collection[str] = ()
    """The paths that a task has written. They count as live."""

    @classmethod
    def of(cls, view: View, own: Collection[str] = ()) -> "Speller":
        return cls(view.ref, view.visibility, view.version, own)

    def path(self, path: str, *, deleted: bool = False) -> str:
        return self.paths([path], deleted=deleted)[path]

    def paths(self, paths: Iterable[str], *, deleted: bool = False) -> dict[str, str]:
        """Return each path's spelling for a read. With `deleted`, a deleted memory counts as much as a live one."""
        return self._choose(paths, deleted=deleted)

    def prefix(self, prefix: str, *, deleted: bool = False) -> str:
        """Return the spelling of `prefix` that the stored paths start with."""
        return self._choose([prefix], as_prefixes=True, deleted=deleted)[prefix]

    def paths_to_write(self, paths: Collection[str], *, deleted: bool = False) -> dict[str, str]:
        """Return each path's spelling for a write. A new file goes into the folder that is there, however spelled."""
        varying = [path for path in paths if has_other_spellings(path)]
        stored = self._existing(varying, deleted=deleted, writing=True)
        stored |= self.in_existing_folders([path for path in varying if path not in stored])
        return {path: stored.get(path, path) for path in paths}

    def in_existing_folders(self, paths: Collection[str], *, deleted: bool = False) -> dict[str, str]:
        """Return the paths with each existing folder in its stored spelling. A new name keeps its first spelling."""
        starts = {path: self._options(path)[0] for path in paths}
        folders = {f"{name}/" for path in starts.values() for name in folders_of(path) if has_other_spellings(name)}
        existing = self._existing(folders, as_prefixes=True, deleted=deleted, writing=True)
        new_names: dict[tuple[str, str], str] = {}
        placed = dict.fromkeys(paths, "")
        for path, start in starts.items():
            given = ""
            for name in _names(start):
                given, folder = given + name, placed[path]
                placed[path] = existing.get(given) or folder + new_names.setdefault((folder, composed(name)), name)
        return placed

    def _choose(self, paths: Iterable[str], *, as_prefixes: bool = False, deleted: bool) -> dict[str, str]:
        chosen = {path: path for path in paths}
        varying = [path for path in chosen if has_other_spellings(path)]
        existing = self._existing(varying, as_prefixes=as_prefixes, deleted=deleted)
        return chosen | {path: existing.get(path) or self._options(path)[0] for path in varying}

    def _options(self, path: str) -> list[str]:
        """Return the spellings to try, best first. A token's folder is always spelled as the token has it."""
        names = _names(path)
        starts = [_shared_names(names, _names(prefix)) for prefix in self.visibility.prefixes]
        shared = max(starts, key=lambda start: (len(start), start == names[: len(start)]), default=[])
        return ["".join(shared) + rest for rest in spellings("".join(names[len(shared) :]))]

    def _existing(
        self, paths: Collection[str], *, as_prefixes: bool = False, deleted: bool = False, writing: bool = False
    ) -> dict[str, str]:
        """Return the best existing spelling of each path. Paths that exist in no spelling are left out."""
        if not paths:
            return {}
        options = {path: self._options(path) for path in paths}
        known = self._presence({option for forms in options.values() for option in forms}, as_prefixes, writing)
        if deleted:
            known = {option: max(presence, Presence.DELETED) for option, presence in known.items()}
        best = {
            path: min(filter(known.__contains__, forms), key=known.__getitem__, default="")
            for path, forms in options.items()
        }
        return {path: option for path, option in best.items() if option}

    def _presence(self, options: set[str], as_prefixes: bool, writing: bool) -> dict[str, Presence]:
        known = queries.presence(self.ref, self.visibility, self.version, list(options), as_prefixes=as_prefixes)
        if writing:
            known = {option: presence for option, presence in known.items() if presence <= Presence.DELETED}
            # A write must not create a second spelling of a file that is on disk but not yet recorded.
            unknown = [] if self.ref.branch else options - known.keys()
            known |= {option: Presence.ON_DISK for option in unknown if self.ref.store.directory.status(option)}
        if as_prefixes:
            own = [option for option in options if any(path.startswith(option) for path in self.own)]
        else:
            own = [option for option in options if option in self.own]
        return known | dict.fromkeys(own, Presence.LIVE)


def _names(path: str) -> list[str]:
    """Split a path into its names, so that 'a/b/c.md' gives ['a/', 'b/', 'c.md']."""
    *folders, name = path.split("/")
    return [*(f"{folder}/" for folder in folders), *filter(None, [name])]


def _shared_names(names: list[str], of_prefix: list[str]) -> list[str]:
    """Return the leading names of a prefix that a path also starts with, in whichever spelling."""
    pairs = takewhile(lambda pair: composed(pair[0]) == composed(pair[1]), zip(names, of_prefix, strict=False))
    return [name for _, name in pairs]


def with_stored_prefix(ref: Ref, caller: Caller) -> Caller:
    """Return the caller with its prefixes in the spelling that the store uses."""
    readable, writable = caller.visibility.prefixes, caller.write_limit.prefixes
    varying = list(dict.fromkeys(filter(has_other_spellings, readable + writable)))
    if not varying:
        return caller
    # Spell them as for a write, because a folder may not exist yet while its parent does.
    stored = Speller(ref).in_existing_folders(varying, deleted=True)
    visibility, write_limit = (Visibility(*(stored.get(p, p) for p in each)) for each in (readable, writable))
    return replace(caller, visibility=visibility, write_limit=write_limit)
