"""Rebuilds the store's memories at any version. Each text is downloaded once."""

from functools import cache, lru_cache
from typing import NamedTuple

from pastview_client._paths import in_groups
from pastview_client.command.experiments.lines import LineChange, Renames
from pastview_client.command.experiments.trials import Mixture
from pastview_client.transport import Transport


class FoundCause(NamedTuple):
    """A cause that an earlier bisect found."""

    line: LineChange
    first_bad_version: int


class Past:
    """The history of the memories under a prefix."""

    def __init__(self, transport: Transport, prefix: str) -> None:
        self._transport, self._prefix = transport, prefix
        self._texts_by_hash: dict[str, str] = {}
        self.renames = cache(self._renames)
        self._read = lru_cache(maxsize=64)(self._download)
        self.pinned: dict[str, str | None] = {}
        """The files that are the same in every trial, whatever its version, because one of their texts is erased."""

    def version_named(self, name: str | None) -> int:
        """Return the version that a number, a tag or a time stands for. None stands for the head."""
        page = self._transport.get("compare", old=name or 0, new=name, prefix=self._prefix, limit=1)
        return int(page["new"])

    def versions_after(self, old: int, new: int) -> list[int]:
        """Return the versions after `old` and up to `new` at which a memory under the prefix changed, oldest first."""
        pages = self._transport.pages("batches", since_version=old, data_version=new, prefix=self._prefix, limit=1000)
        return sorted(item["data_version"] for page in pages for item in page["items"] if item["data_version"] > old)

    def reverted_causes(self, old: int, new: int) -> list[FoundCause]:
        """Return the causes of earlier bisects that "Remove these lines" undid after `old` and up to `new`."""
        pages = self._transport.pages("experiments", kind="bisect", limit=1000)
        bisects = (item for page in pages for item in page["items"] if old < (item["removal_version"] or 0) <= new)
        return [
            FoundCause(
                LineChange(cause["path"], cause["text"], cause["change"], number=0),
                item["result"]["first_bad_version"] or item["data_version"],
            )
            for item in bisects
            for cause in item["result"]["causes"]
            if cause["text"] is not None
        ]

    def cause_at(self, cause: FoundCause, version: int) -> LineChange:
        """Return an earlier bisect's cause, with the path that its memory has at a version."""
        return cause.line.after(self.renames(cause.first_bad_version, version))

    def pin_erased(self, old: int, new: int) -> None:
        """Pin each memory whose text is erased at either version. It gets its text at `new`, or else is left out."""
        (_, erased_at_old), (files, erased_at_new) = self._read(old), self._read(new)
        self.pinned = {path: files.get(path) for path in sorted(erased_at_old | erased_at_new)}

    def mixture_at(self, version: int) -> Mixture | None:
        """Return the memories at a version, or None if a text that is not pinned was pruned or forgotten."""
        files, erased = self._read(version)
        return None if erased - self.pinned.keys() else Mixture(version, files, self.pinned)

    def mixture_at_end(self, version: int) -> Mixture:
        """Return the memories at one of the two versions that were given to `pin_erased`."""
        return Mixture(version, self._read(version)[0], self.pinned)

    def _renames(self, old: int, new: int) -> Renames:
        """Return the paths at `new`, which may be the earlier version, of the memories that had others at `old`."""
        pages = self._transport.pages("compare", old=old, new=new, prefix=self._prefix, limit=1000)
        sides = ((item["old"], item["new"]) for page in pages for item in page["items"] if item["old"] and item["new"])
        return {before["path"]: after["path"] for before, after in sides if before["path"] != after["path"]}

    def _download(self, version: int) -> tuple[dict[str, str], set[str]]:
        """Return the texts at a version, and the paths whose texts are erased."""
        # The agent could read a file that is older than the store, although it has no version.
        view = {"data_version": version, "include_legacy": True, "limit": 1000}
        pages = self._transport.pages("memories", prefix=self._prefix, **view)
        hashes = {item["path"]: item["sha256"] for page in pages for item in page["items"]}
        known = self._texts_by_hash
        for paths in in_groups(path for path, digest in hashes.items() if digest not in known):
            for page in self._transport.pages("texts", path=paths, **view):
                known |= {item["sha256"]: item["text"] for item in page["items"]}
        files = {path: known[digest] for path, digest in hashes.items() if digest in known}
        return files, hashes.keys() - files.keys()
