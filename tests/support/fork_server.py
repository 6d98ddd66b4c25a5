"""Starts `pastview` processes by forking one that has already imported the code.

Importing takes 1.5 s for a command and 3 s for a server, which is more than most tests need for the rest. A forked
process is as real as any other: it has its own pid, environment, settings and exit status, and runs the real `main`.
Run as a program, this file is the process that is forked.
"""

import gc
import json
import os
import select
import socket
import subprocess
import sys
from contextlib import suppress
from importlib import import_module, reload
from pathlib import Path


def _read_at_import(environment):
    """The variables that may have had their effect while the code was imported."""
    read_later = [name for name in environment if name.startswith("PASTVIEW_") and "_MAX_" not in name]
    return {name: environment[name] for name in environment.keys() - {*read_later, "PYTEST_CURRENT_TEST"}}


class ForkServer:
    def __init__(self, command, environment):
        """It runs on the interpreter of `command`, and so on the installation that is being tested."""
        self._environment = _read_at_import(environment)
        self._requests, theirs = socket.socketpair()
        with theirs:
            arguments = [Path(command).with_name("python"), "-P", __file__]
            self._process = subprocess.Popen(arguments, stdin=theirs, env=environment, cwd="/")

    def can_start(self, environment):
        return _read_at_import(environment) == self._environment

    def start(self, arguments, environment, streams, *, synced):
        """`streams` are the descriptors of its standard input, output and error. Unless `synced`, it skips fsync."""
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._requests, [b"!"], [theirs.fileno(), *streams])
        ours.sendall(json.dumps([arguments, environment, synced]).encode() + b"\n")
        return ForkedProcess(ours)

    def close(self):
        self._requests.close()
        self._process.wait(60)


class ForkedProcess:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, channel):
        self._channel, self.returncode = channel, None
        self.pid = self._read_number()

    def _read_number(self):
        return int.from_bytes(self._channel.recv(4, socket.MSG_WAITALL), signed=True)

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._channel], [], [], timeout)[0]:
            self.returncode = self._read_number()
            self._channel.close()
        return self.returncode

    def wait(self, timeout):
        assert self.poll(timeout) is not None, f"process {self.pid} did not end"
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def import_everything():
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    gc.disable()
    django.setup()
    commands = [f"console.management.commands.{name}" for name in import_module("console.cli").command_names()]
    for name in ["console.urls", *commands]:
        import_module(name)
    gc.freeze()


def _fork_on_request():
    """Returns in each process that is to run a command, with its request. The fork server itself ends here."""
    requests = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            return _fork_and_report(socket.socket(fileno=descriptors[0]), descriptors[1:])
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def _fork_and_report(channel, streams):
    """Only a parent learns an exit status, so this process stays behind to pass it on."""
    with channel.makefile() as lines:
        request = json.loads(lines.readline())
    if pid := os.fork():
        with suppress(OSError):
            channel.sendall(pid.to_bytes(4))
            channel.sendall(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]).to_bytes(4, signed=True))
        os._exit(0)
    channel.close()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return request


def run_command(arguments, environment, synced):
    from django.conf import global_settings, settings
    from django.db import connections
    from django.utils.functional import empty

    sys.argv = arguments
    os.environ.clear()
    os.environ.update(environment)
    if not synced:
        os.fsync = os.fstat
    # Hashing a password as a real server does takes a third of a second. Those hashes can still be checked.
    hashers = ["django.contrib.auth.hashers.MD5PasswordHasher", *global_settings.PASSWORD_HASHERS]
    reload(import_module("console.settings")).PASSWORD_HASHERS = hashers
    settings._wrapped = empty
    connections.__init__()
    del connections.settings
    import_module("console.cli").main()


if __name__ == "__main__":
    import_everything()
    run_command(*_fork_on_request())
