"""Plays Claude Code's part: calls the hooks that `connect` installed, with the input that the real program gives."""

import json
import os
import shlex
import subprocess
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from io import BytesIO, StringIO, TextIOWrapper
from itertools import count
from pathlib import Path
from unittest.mock import patch

from pastview_client.command.agents.claude_code import ClaudeCode
from pastview_client.command.agents.hook import run_hook
from tests.support.sessions import session_of, steps_of

_numbers = count(1)


def connect(machine, *options, project="shop"):
    """Connect a project, make its memory the machine's folder, and return the output."""
    machine.project = machine.home / project
    machine.project.mkdir(parents=True, exist_ok=True)
    with chdir(machine.project):
        status, output = machine.run("connect", "claude-code", *options)
    assert not status, status
    with patch.dict(os.environ, machine.env):
        adapter = ClaudeCode()
        machine.folder = adapter.memory_folder(adapter.project(machine.project))
    return output


def settings_file(machine):
    return machine.home / ".claude/settings.json"


def run_in_process(machine, command, payload):
    """Run a hook's command, and return its output. `main` would end this process."""
    output, errors, typed = StringIO(), StringIO(), TextIOWrapper(BytesIO(payload))
    with (
        patch.dict(os.environ, machine.env),
        patch("sys.stdin", typed),
        redirect_stdout(output),
        redirect_stderr(errors),
    ):
        run_hook(command[2:])
    assert not errors.getvalue()
    return output.getvalue()


class Session:
    """A session of Claude Code whose hooks run in this process."""

    def __init__(self, machine, name=None):
        self.machine, self.id, self.project = machine, name or f"session-{next(_numbers)}", machine.project
        self.command = json.loads(settings_file(machine).read_text())["hooks"]["Stop"][-1]["hooks"][0]["command"]

    def run(self, payload):
        return run_in_process(self.machine, shlex.split(self.command), payload)

    def payload(self, event, **fields):
        return json.dumps({"session_id": self.id, "cwd": str(self.project), "hook_event_name": event} | fields).encode()

    def fire(self, event, **fields):
        return self.run(self.payload(event, **fields))

    def start(self, prompt="Remember this", source="startup"):
        self.warning = self.fire("SessionStart", source=source)
        self.fire("UserPromptSubmit", prompt=prompt)
        return self

    def end(self):
        self.fire("Stop")
        self.fire("SessionEnd", reason="other")

    def begin(self, tool, *, subagent=None, **arguments):
        """Start a call, and return a function that ends it."""
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call-{next(_numbers)}"}
        call |= {"agent_id": subagent} if subagent else {}
        self.fire("PreToolUse", **call)
        return lambda event="PostToolUse", **fields: self.fire(event, **call, **fields)

    @contextmanager
    def calling(self, tool, response=None, **arguments):
        finish = self.begin(tool, **arguments)
        yield
        finish(tool_response=response)

    def call(self, tool, response=None, **arguments):
        self.begin(tool, **arguments)(tool_response=response)

    def append(self, path, text):
        with self.calling("Edit", file_path=str(self.machine.folder / path), new_string=text):
            self.machine.append(path, text)

    def shell(self, command):
        finish = self.begin("Bash", command=command)
        done = subprocess.run(command, shell=True, cwd=self.machine.folder, capture_output=True, text=True, check=True)
        finish(tool_response={"stdout": done.stdout, "stderr": done.stderr, "interrupted": False})

    def task(self, api):
        return session_of(api, self.id)

    def steps(self, api):
        return steps_of(api, self.id)


class ProcessSession(Session):
    """A session whose hooks run as processes, with none of the variables that `connect` had."""

    def run(self, payload):
        environment = {"PYTHONPATH": str(Path(__file__).parents[2] / "client")}
        done = subprocess.run(shlex.split(self.command), input=payload, env=environment, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()


def writers(api, path):
    """Return the session id behind each of a memory's revisions, oldest first, or None where there is none."""
    sessions = {task["id"]: task["external_id"] for task in api.all("/tasks")}
    return [sessions.get(item["task"]) for item in sorted(api.history(path), key=lambda item: item["data_version"])]
