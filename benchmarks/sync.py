"""Measures folder sync and hooks beside git, on the same files and edits."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from itertools import count, cycle, islice

from benchmarks.common import argument_parser, batches_of, print_table, progress, states_of, workplace
from benchmarks.servers import paused
from benchmarks.timing import milliseconds
from tests.support.api import ok
from tests.support.files import write_file
from tests.support.hooks import ProcessSession, connect
from tests.support.machines import Machine
from tests.support.processes import eventually

CLIENT = [sys.executable, "-c", "from pastview_client.command.main import main; main()"]
GIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.org"]
ROUNDS = 40
_lines = (f"- fact {number}\n" for number in count())


def time_commands(*commands, **options):
    """Run the commands one after another, and return the milliseconds that they took together."""
    started = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True, capture_output=True, **options)
    return (time.perf_counter() - started) * 1000


def git_clone(folder, files):
    subprocess.run([*GIT, "init", "-q", "--bare", "-b", "main", folder / "origin"], check=True)
    subprocess.run([*GIT, "clone", "-q", folder / "origin", folder / "clone"], check=True, capture_output=True)
    for path, text in files.items():
        write_file(folder / "clone", path, text)
    steps = (["add", "."], ["commit", "-m", "First"], ["push", "-u", "origin", "HEAD"])
    time_commands(*([*GIT, *step] for step in steps), cwd=folder / "clone")
    return folder / "clone"


def rounds_beside_git(laptop, api, clone, paths):
    sync, environment = [*CLIENT, "sync", laptop.folder], os.environ | laptop.env
    git, times = [[*GIT, "pull"], [*GIT, "commit", "-am", "Edit"], [*GIT, "push"]], defaultdict(list)
    for path in paths:
        session, line = ProcessSession(laptop), next(_lines)
        times["A bare Python start"].append(time_commands([sys.executable, "-c", ""], env={}))
        with (clone / path).open("a") as file:
            file.write(line)
        times["`git pull`, `commit` and `push` with one edit"].append(time_commands(*git, cwd=clone))
        times["The hook at a session's start, which pulls"].append(milliseconds(session.fire, "SessionStart"))
        times["The hook after a call that changed nothing"].append(milliseconds(session.begin("Bash", command="ls")))
        head, started = api.head(), time.perf_counter()
        finish = session.begin("Bash", command="learn")
        times["The hook before a call"].append((time.perf_counter() - started) * 1000)
        laptop.append(path, line)
        times["The hook after a call with one edit"].append(in_hook := milliseconds(finish))
        waited = milliseconds(lambda head=head: ok(api.get("/feed", after=head, wait=30)))
        times["The same, until the edit is on the server"].append(in_hook + waited)
        # The first of these waits for the hook's upload to end.
        time_commands(sync, env=environment)
        times["A pass of `sync` with nothing to do"].append(time_commands(sync, env=environment))
        laptop.append(path, next(_lines))
        times["A pass of `sync` with one edit"].append(time_commands(sync, env=environment))
        time.sleep(1)
    return [[name, f"{statistics.median(values):.0f} ms"] for name, values in times.items()]


def start_without_an_answer(laptop, server):
    with paused(server):
        return statistics.median(milliseconds(ProcessSession(laptop).fire, "SessionStart") for _ in range(5))


def delays_while_watching(laptop, desktop, paths):
    watchers = [
        subprocess.Popen([*CLIENT, "sync", m.folder, "--watch"], env=os.environ | m.env, stdout=subprocess.DEVNULL)
        for m in (laptop, desktop)
    ]
    try:
        for path in paths:
            time.sleep(1)
            laptop.append(path, line := next(_lines))
            started, file = time.perf_counter(), desktop.folder / path
            eventually(lambda file=file, line=line: line in file.read_text(), pause=0.005)
            yield (time.perf_counter() - started) * 1000
    finally:
        for watcher in watchers:
            watcher.kill()


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--files", type=int, default=1000)
    options = parser.parse_args()
    texts = islice(cycle(states_of(batches_of(options.data, "engineering-notes"))[-1].values()), options.files)
    files = {f"{number % 20}/{number}.md": f"{text}\nNote {number}\n" for number, text in enumerate(texts)}
    paths = list(files)[:ROUNDS]
    with workplace(options.keep) as (folder, home):
        (folder / "notes").mkdir()
        server = home.serve(folder / "notes", "--mode", "observe")
        api = server.api("notes")
        laptop, desktop = (Machine(folder / name, api, server.url) for name in ("laptop", "desktop"))
        connect(laptop, "--prefix", "")
        for path, text in files.items():
            laptop.save(path, text)
        progress("First syncs")
        rows = [
            [name, f"{time_commands([*CLIENT, 'sync', machine.folder], env=os.environ | machine.env) / 1000:.1f} s"]
            for name, machine in [("A first sync that sends every file", laptop), ("One that receives them", desktop)]
        ]
        eventually(lambda: api.status()["unindexed"] == 0, 600, 1)
        progress("Passes")
        rows += rounds_beside_git(laptop, api, git_clone(folder, files), paths)
        progress("Watching")
        desktop.sync()
        p95 = statistics.quantiles(delays_while_watching(laptop, desktop, paths), n=20)[-1]
        rows.append(["With `--watch`, until an edit is on another machine, p95", f"{p95:.0f} ms"])
        silent = start_without_an_answer(laptop, server)
        rows.append(["The hook at a session's start, with a server that does not answer", f"{silent:.0f} ms"])
    print_table(["Work", f"{options.files:,} files"], rows)


if __name__ == "__main__":
    main()
