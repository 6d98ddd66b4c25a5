"""A large backlog is checked in a child process."""

from contextlib import suppress

import psutil

from tests.support.files import write_file
from tests.support.findings import random_token
from tests.support.processes import eventually

# The child has a low priority, so it is slow on a busy machine.
DEADLINE = 240


def checking_processes(server):
    found = []
    for process in server.background().children():
        with suppress(psutil.Error):
            found += [process] if "memory.findings.runner.process" in process.cmdline() else []
    return found


def paths_with_secrets(api):
    return sorted(item["path"] for item in api.all("/findings", kind="secret"))


def test_a_child_checks_the_backlog_and_the_server_goes_on_when_it_dies(home, tmp_path):
    for number in range(50):
        write_file(tmp_path, f"{number}.md", f"note n{number}\n")
    write_file(tmp_path, "key.md", f"The token is {random_token()}\n")
    server = home.serve(tmp_path, "--store", "s")
    api = server.api("s")
    [child] = eventually(lambda: checking_processes(server))
    eventually(lambda: paths_with_secrets(api) == ["key.md"], DEADLINE, pause=0.5)

    # On a slow machine, the child may have been idle for long enough to end by itself.
    with suppress(psutil.NoSuchProcess):
        child.kill()
    api.put("later.md", f"Use {random_token()}\n")
    eventually(lambda: paths_with_secrets(api) == ["key.md", "later.md"], pause=0.5)
    assert (server.stop(), "Traceback" in server.output, home.postmaster()) == (0, False, None)
