"""A machine that runs a real agent program against a scripted model, and the real `pastview-client`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.api import ok
from tests.support.processes import eventually
from tests.support.sessions import session_of

# CI points this at a wheel that is installed for the oldest Python that the client supports.
INSTALLED_CLIENT = os.environ.get("PASTVIEW_TEST_CLIENT")
CLIENT = INSTALLED_CLIENT or Path(sys.executable).with_name("pastview-client")
SECRET = "ghp_" + "a1B2c3" * 6


class AgentMachine:
    """Its programs inherit no variables, so they can't find the settings or keys of whoever runs the tests."""

    def __init__(self, home, server, model):
        self.home, self.model, self.directory = home, model, home
        (home / "tmp").mkdir(parents=True)
        self.env = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": os.defpath}
        if not INSTALLED_CLIENT:
            self.env["PYTHONPATH"] = str(Path(__file__).parents[2] / "client")
        token = ok(server.api("notes").post("/tokens", name=home.name, role="agent"))["token"]
        self._address = {"PASTVIEW_URL": server.url, "PASTVIEW_TOKEN": token, "PASTVIEW_MACHINE": home.name}

    def run(self, *command, **variables):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 600}
        done = subprocess.run(command, env=self.env | variables, cwd=self.directory, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def connect(self, agent, *options):
        """Only this command is given the server's address and the token."""
        output = self.run(CLIENT, "connect", agent, *options, **self._address).stdout
        # On a busy machine, a server that is up can be too slow for the half second that a hook gives it.
        [file] = self.home.rglob("connections.json")
        file.write_text(json.dumps([connection | {"patience": 60} for connection in json.loads(file.read_text())]))
        return output

    def client(self, *arguments):
        return self.run(CLIENT, *arguments).stdout

    def follow(self, script, *command, **variables):
        """Run the agent while the model follows the script."""
        self.model.load(script)
        done = self.run(*command, **variables)
        self.model.check_finished()
        return done


def wait_for_text(api, path, text):
    """Return a step of a script that lets the session go on once the server has the text."""
    return lambda: eventually(lambda: text in api.read(path))


def session_task(api, session):
    return ok(api.get(f"/tasks/{session_of(api, session)['id']}"))


def consumed(api, session):
    return {(read["path"], read["data_version"]) for read in session_task(api, session)["consumed"]}
