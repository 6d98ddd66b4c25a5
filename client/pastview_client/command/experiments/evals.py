"""Runs the user's eval on a scratch folder, and reads its verdict and its score."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import IO

from pastview_client.command.experiments.lines import Files
from pastview_client.command.experiments.trials import Result
from pastview_client.command.processes import has_exited, process_name
from pastview_client.errors import PastviewError

_CANNOT_TELL, _HIGHEST_VERDICT = 125, 127
_SHOWN_BYTES = 2000
_POLL_SECONDS = 0.02
_SCRATCH = "pastview-trial-"


class EvalFailed(PastviewError):
    """The eval ended in a way that is no verdict, so the experiment stops."""


@dataclass(frozen=True)
class Run:
    result: Result
    seconds: float
    timed_out: bool
    output: str
    """The end of its standard output, and then that of its standard error."""


@dataclass(frozen=True)
class Eval:
    command: Sequence[str]
    prefix: str
    """The store's folder that the scratch folder stands for."""
    timeout: float | None
    needs_score: bool
    threshold: float | None
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set it to stop the runs that are under way."""

    def check_command(self) -> None:
        """Raise if the command's program is missing, so that a typo records no experiment."""
        if not shutil.which(program := self.command[0]):
            advice = " Give its arguments as separate words, or use `sh -c`." if " " in program else ""
            raise EvalFailed(f"The eval {program} does not exist, or is not executable.{advice}")

    def run(self, files: Files, variables: Mapping[str, str]) -> Run:
        """Write the files to a scratch folder, and run the command once, with these variables added."""
        scratch = TemporaryDirectory(prefix=f"{_SCRATCH}{process_name(str(os.getpid()))}-", ignore_cleanup_errors=True)
        with scratch as folder, TemporaryFile() as stdout, TemporaryFile() as stderr:
            try:
                self._write(Path(folder), files)
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                return Run(Result("skipped"), 0, False, "This mixture has a file and a folder with the same name.")
            started = time.monotonic()
            status = self._execute({**os.environ, **variables, "PASTVIEW_DIR": folder}, stdout, stderr)
            seconds, printed, errors = time.monotonic() - started, _end_of(stdout), _end_of(stderr)
        output = f"{printed}\n{errors}".strip()
        if status is not None and not 0 <= status <= _HIGHEST_VERDICT:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}, which is above 127"
            raise EvalFailed(f"The eval {how}, so the experiment has stopped.\n{output}".strip())
        return Run(self._result(status, printed), seconds, status is None, output)

    def _write(self, folder: Path, files: Files) -> None:
        for path, text in files.items():
            file = folder / path.removeprefix(self.prefix)
            if ".." in file.parts or not file.is_relative_to(folder):
                raise EvalFailed(f"The server named a file outside the scratch folder: {path!r}.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode(errors="replace"))

    def _execute(self, env: Mapping[str, str], stdout: IO[bytes], stderr: IO[bytes]) -> int | None:
        """Run the command, and return its exit status, or None if it timed out."""
        try:
            process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=env, start_new_session=True
            )
        except OSError as error:
            raise EvalFailed(f"The eval {self.command[0]} can't be started: {error.strerror}.") from error
        deadline = time.monotonic() + (self.timeout or float("inf"))
        try:
            while (status := process.poll()) is None and time.monotonic() < deadline:
                if self.stopping.wait(_POLL_SECONDS):
                    raise EvalFailed("The run was stopped.")
            return status
        finally:
            _kill_with_children(process)

    def _result(self, status: int | None, printed: str) -> Result:
        if status in (None, _CANNOT_TELL):
            return Result("skipped")
        last_line = printed.rpartition("\n")[2]
        score = _number_in(last_line) if self.needs_score else None
        if status:
            return Result("bad", score)
        if self.needs_score and score is None:
            raise EvalFailed(f"The eval must print its score as its last line, but that line is {last_line!r}.")
        is_low = score is not None and self.threshold is not None and score < self.threshold
        return Result("bad" if is_low else "good", score)


def remove_abandoned_scratch_folders() -> None:
    """Remove the scratch folders of experiments that were killed. A folder's name says which process made it."""
    for folder in Path(gettempdir()).glob(f"{_SCRATCH}*"):
        if has_exited(folder.name.removeprefix(_SCRATCH).rpartition("-")[0]):
            shutil.rmtree(folder, ignore_errors=True)


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    """Kill what is left of a run, since an agent that goes on would go on costing money."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    process.wait()


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _SHOWN_BYTES, 0))
    return file.read().decode(errors="replace").strip()


def _number_in(line: str) -> float | None:
    with suppress(ValueError):
        if isfinite(number := float(line)):
            return number
    return None
