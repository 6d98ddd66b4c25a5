"""Reads a repository's history with git's plumbing commands, which run no hooks, filters or pagers."""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from memory.core.errors import InvalidInput
from memory.text.encoding import decode, printable

# Pastview reads the objects of Git LFS itself, and refuses other filters before any command could run one.
_SETTINGS = (
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    "filter.lfs.process=",
    "filter.lfs.clean=",
    "filter.lfs.required=false",
)
_AUTHOR = re.compile(r"^author (.*?) ?<[^>]*> (-?\d+) ", re.MULTILINE)
_QUOTED = re.compile(rb'["\\]')


class GitChange(NamedTuple):
    """One file that a commit changed. A path is None if there is no regular file on that side of the change."""

    old_path: str | None
    new_path: str | None
    blob: str


@dataclass(frozen=True)
class GitCommit:
    id: str
    author: str
    time_ms: int
    message: str
    changes: list[GitChange]


class GitHistory:
    """The first-parent history of one folder of a repository. Paths are relative to that folder."""

    def __init__(self, repository: Path, folder: str, revision: str) -> None:
        if not repository.is_dir():
            raise InvalidInput(f"{repository} is not a directory.")
        self._repository = repository
        self.is_bare = self._git("rev-parse", "--is-bare-repository").strip() == b"true"
        prefix = os.fsdecode(self._git("rev-parse", "--show-prefix")).removesuffix("\n")
        self._path_to_top = "../" * prefix.count("/")
        self._prefix = prefix + (f"{folder.strip('/')}/" if folder.strip("/") else "")
        self._tip = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
        self._pathspec = [f":(top,literal){self._prefix}"] if self._prefix else []
        listing = self._git("rev-list", "--first-parent", "--reverse", self._tip, "--", *self._pathspec)
        self.commit_ids = listing.decode().split()
        self.is_shallow = self._git("rev-parse", "--is-shallow-repository").strip() == b"true"

    def commits(self) -> Iterator[GitCommit]:
        """Yield the commits with the files that each changed, oldest first."""
        previous = None
        for commit_id in self.commit_ids:
            header, _, message = decode(self._git("cat-file", "commit", commit_id)).text.partition("\n\n")
            author = _AUTHOR.search(header)
            name, seconds = (author.group(1), int(author.group(2))) if author else ("", 0)
            changes = list(self._changes(previous, commit_id))
            yield GitCommit(commit_id, printable(name), seconds * 1000, printable(message.strip()), changes)
            previous = commit_id

    def _changes(self, previous: str | None, commit_id: str) -> Iterator[GitChange]:
        sides = [previous, commit_id] if previous else ["--root", commit_id]
        listing = self._git("diff-tree", "-r", "-z", "-M", "-l5000", "--no-commit-id", *sides, "--", *self._pathspec)
        fields = iter(map(os.fsdecode, listing.split(b"\0")[:-1]))
        for description in fields:
            old_mode, new_mode, _, blob, status = description.lstrip(":").split()
            old = next(fields).removeprefix(self._prefix)
            new = next(fields).removeprefix(self._prefix) if status.startswith("R") else old
            yield GitChange(
                old if old_mode.startswith("100") else None, new if new_mode.startswith("100") else None, blob
            )

    def filters(self, paths: Collection[str]) -> dict[str, str]:
        """Return a dict from each git filter that ever applied to one of `paths` to one such path."""
        changing = self._git("rev-list", "--first-parent", self._tip, "--", ":(top,glob)**/.gitattributes")
        asked = b"".join(os.fsencode(self._prefix + path) + b"\0" for path in paths)
        check = ("check-attr", "-z", "--stdin", "filter")
        answers = [] if self.is_bare else [self._git_at_top(*check, stdin=asked)]
        with tempfile.TemporaryDirectory() as folder:
            # Before 2.40, git can take a commit's attributes only from an index.
            for commit_id in {self._tip, *changing.decode().split()}:
                self._git_at_top("read-tree", "--no-sparse-checkout", commit_id, index=f"{folder}/index")
                answers.append(self._git_at_top(*check, "--cached", stdin=asked, index=f"{folder}/index"))
        fields = [os.fsdecode(field) for answer in answers for field in answer.split(b"\0")[:-1]]
        return {
            name: path.removeprefix(self._prefix)
            for path, name in zip(fields[::3], fields[2::3], strict=True)
            if name not in ("unspecified", "unset", "set")
        }

    def sparse_paths(self) -> list[str]:
        """Return the paths that git does not expect in the work tree, such as those outside a sparse checkout."""
        entries = map(os.fsdecode, self._git("ls-files", "-z", "-t", "--full-name", "--", *self._pathspec).split(b"\0"))
        return [entry[2:].removeprefix(self._prefix) for entry in entries if entry.startswith("S ")]

    def is_checked_out(self) -> bool:
        """Return whether the repository has a checkout. It has none after `git clone --no-checkout`."""
        return self._location("--git-path", "index").exists()

    def work_tree_blobs(self, paths: Collection[str], *, converted: bool) -> dict[str, str]:
        """Return each file's blob id: that of its bytes, or with `converted`, the one that `git add` would give it."""
        asked = b"".join(b'"%s"\n' % _QUOTED.sub(rb"\\\g<0>", os.fsencode(self._prefix + path)) for path in paths)
        answer = self._git_at_top("hash-object", "--stdin-paths", *([] if converted else ["--no-filters"]), stdin=asked)
        return dict(zip(paths, answer.decode().split(), strict=True))

    def lfs_folder(self) -> Path:
        """Return the folder in which Git LFS keeps this repository's objects."""
        storage = os.fsdecode(self._git("config", "--default", "lfs", "--get", "lfs.storage")).removesuffix("\n")
        return self._location("--git-common-dir") / storage / "objects"

    def _location(self, *question: str) -> Path:
        return self._repository / os.fsdecode(self._git("rev-parse", *question)).removesuffix("\n")

    def _git_at_top(self, *arguments: str, stdin: bytes = b"", index: str | None = None) -> bytes:
        return self._git("-C", self._path_to_top, *arguments, stdin=stdin, index=index)

    @contextmanager
    def blobs(self) -> Iterator["BlobReader"]:
        command = self._command("cat-file", "--batch")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment()) as process:
            yield BlobReader(process)

    def _command(self, *arguments: str) -> list[str]:
        return ["git", "-C", str(self._repository), *(part for s in _SETTINGS for part in ("-c", s)), *arguments]

    def _git(self, *arguments: str, stdin: bytes = b"", index: str | None = None) -> bytes:
        environment = _environment() | ({"GIT_INDEX_FILE": index} if index else {})
        try:
            result = subprocess.run(
                self._command(*arguments), input=stdin, capture_output=True, check=False, env=environment
            )
        except FileNotFoundError:
            raise InvalidInput("git is not installed.") from None
        if result.returncode:
            raise InvalidInput(f"git can't read {self._repository}: {result.stderr.decode(errors='replace').strip()}")
        return result.stdout


class BlobReader:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._requests, self._answers = process.stdin, process.stdout

    def read(self, blob: str) -> bytes:
        self._requests.write(f"{blob}\n".encode())
        self._requests.flush()
        header = self._answers.readline().split()
        if len(header) != 3:
            raise InvalidInput(f"The repository lacks the object {blob}.")
        return self._answers.read(int(header[2]) + 1)[:-1]


def _environment() -> dict[str, str]:
    """Return the environment without the variables that would point git at another repository, as inside a hook."""
    return {
        key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
