"""A machine with a synced folder. It runs the client's real command in this process, or in a fork that is killed."""

import os
import signal
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from unittest.mock import patch

from pastview_client.command.main import main
from pastview_client.command.sync import commands, swaps
from tests.support.files import tree, write_file

SYNC_CODE, SWAP_CODE = os.path.dirname(commands.__file__), swaps.__file__
_UNCOUNTED = ("__init__", "new_id", "<genexpr>", "<listcomp>", "<setcomp>")


@contextmanager
def at_line(number, action, code):
    """Call `action` before the line with this number, counting those that run in the files under `code`.

    Constructors and comprehensions are not counted, to keep the number of cases small.
    """
    lines = []

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(code) or frame.f_code.co_name in _UNCOUNTED:
            return None
        if event == "line":
            lines.append(frame.f_lineno)
            if len(lines) == number:
                action()
        return trace

    sys.settrace(trace)
    try:
        yield lines
    finally:
        sys.settrace(None)


class Machine:
    def __init__(self, home, api, url="http://localhost"):
        self.home, self.folder = home, home / "memory"
        self.folder.mkdir(parents=True)
        self.env = {
            "HOME": str(home),
            "XDG_STATE_HOME": str(home / "state"),
            "XDG_CONFIG_HOME": str(home / "config"),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CLAUDE_PROJECT_DIR": "",
            **{f"OPENCLAW_{name}": "" for name in ("HOME", "STATE_DIR", "CONFIG_PATH", "WORKSPACE_DIR", "PROFILE")},
            "PASTVIEW_URL": url,
            "PASTVIEW_TOKEN": api.token,
            "PASTVIEW_STORE": api.base.rpartition("/")[2],
            "PASTVIEW_MACHINE": home.name,
        }

    def run(self, *arguments):
        """Return the exit status or message, and the output."""
        output, status = StringIO(), None
        with patch.dict(os.environ, self.env), patch("sys.argv", ["pastview-client", *map(str, arguments)]):
            try:
                with redirect_stdout(output), redirect_stderr(output):
                    main()
            except SystemExit as end:
                status = end.code
        return status, output.getvalue()

    def sync(self, *options):
        status, output = self.run("sync", self.folder, *options)
        assert not status, status
        return output

    def failed_sync(self, *options):
        status, output = self.run("sync", self.folder, *options)
        assert status, output
        return status

    def killed_sync(self, line, code=SYNC_CODE):
        """Sync in a process that gets SIGKILL at that line. Return whether it got that far."""
        if (child := os.fork()) == 0:
            try:
                with at_line(line, lambda: os.kill(os.getpid(), signal.SIGKILL), code):
                    self.run("sync", self.folder)
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0

    def status(self):
        return self.run("status")[1]

    def save(self, path, content):
        write_file(self.folder, path, content)

    def append(self, path, text):
        with (self.folder / path).open("a") as file:
            file.write(text)

    def texts(self):
        return {path: data.decode() for path, data in tree(self.folder).items()}

    def has_anywhere(self, phrase):
        """Return whether the phrase is in a name or a file, in the folder or among the command's own files."""
        names = [str(path) for path in self.home.rglob("*")]
        return phrase in " ".join(names) or any(phrase.encode() in data for data in tree(self.home).values())


def open_proposals(bench):
    return [bench.proposal(item["id"]) for item in bench.all("/proposals", state="open")]
