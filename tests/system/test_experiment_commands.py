"""`pastview-client bisect` and `ablate`, with real evals, against a real server."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.api import ok, put
from tests.support.files import tree
from tests.support.processes import eventually, is_alive

CLIENT = [sys.executable, "-c", "from pastview_client.command.main import main; main()"]
HAS = 'grep -rq {} "$PASTVIEW_DIR"'
# It fails only if the task shows the same two lines as the folder, and it writes to both.
PAIR = """
API=$PASTVIEW_URL/api/v1/stores/$PASTVIEW_STORE; AUTH="Authorization: Bearer $PASTVIEW_TOKEN"
seen=$(curl -sS -H "$AUTH" "$API/grep?q=Rule&task=$PASTVIEW_TASK" | grep -o Rule | wc -l)
[ $seen = $(cat "$PASTVIEW_DIR"/*.md | grep -c Rule) ] || exit 200
curl -fsS -H "$AUTH" -H 'Content-Type: application/json' $API/batches -d \\
  '{"task": '$PASTVIEW_TASK', "changes": [{"op": "put", "path": "scratch.md", "text": "Rule"}]}' || exit 201
grep -q 靠窗 "$PASTVIEW_DIR/seat.md" && ! grep -q allergic "$PASTVIEW_DIR/meal.md"; failed=$?
echo Rule > "$PASTVIEW_DIR/scratch.md"
[ $failed != 0 ]
"""


class Shell:
    def __init__(self, server, folder):
        self.api, self.folder = server.api("notes"), folder
        token = ok(self.api.post("/tokens", name="evaluator", role="agent"))["token"]
        self.env = {**os.environ, "HOME": str(folder), "TMPDIR": str(folder / "tmp"), "PASTVIEW_URL": server.url}
        self.env |= {"PASTVIEW_TOKEN": token, "PYTHONPATH": str(Path(__file__).parents[2] / "client")}
        (folder / "tmp").mkdir(parents=True)

    def start(self, arguments, script):
        command = [*CLIENT, *map(str, arguments), "--json", "--", "sh", "-c", script]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.env, cwd=self.folder, text=True, **pipes)

    def run(self, *arguments, script, status=0):
        process = self.start(arguments, script)
        printed, self.messages = process.communicate(timeout=300)
        assert (process.returncode, "Traceback" in self.messages) == (status, False), self.messages
        assert list((self.folder / "tmp").iterdir()) == []
        return json.loads(printed or "null")


@pytest.fixture
def shell(home, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/meal.md").write_text("Rule: Ada is allergic to nuts.\nShe likes tea.\n")
    server = home.serve(tmp_path / "notes", "--mode", "observe")
    server.api("notes").scan()
    yield Shell(server, tmp_path / "user")
    assert "Traceback" not in server.output


def causes_of(answer):
    return [(cause["path"], cause["change"], cause["text"]) for cause in answer["causes"]]


def test_bisect(shell, tmp_path):
    api = shell.api
    good = api.put("seat.md", "Rule: book early.\n")
    ok(api.post("/tags", name="worked", data_version=good))
    seat = api.put("seat.md", "Rule: book early.\nRule: 靠窗\nPack light.\n")
    for number in range(4):
        api.put(f"trips/{number}.md", f"Trip {number}\n")
    first_bad = api.commit(put("meal.md", "She likes tea.\nAnd cake.\n"), put("other.md", "Other\n"))
    head, files = api.put("later.md", "Later\n"), tree(tmp_path / "notes")

    answer = shell.run("bisect", "--good", "worked", "--jobs", 2, script=PAIR)
    assert (answer["data_version"], answer["conclusion"]) == (first_bad, "found")
    pair = [("meal.md", "removed", "Rule: Ada is allergic to nuts."), ("seat.md", "added", "Rule: 靠窗")]
    assert causes_of(answer) == pair
    assert (api.head(), tree(tmp_path / "notes"), api.all("/tasks")) == (head, files, [])
    recorded = ok(api.get(f"/experiments/{answer['experiment']}"))
    assert (recorded["runs"], causes_of(recorded["result"])) == (answer["runs"], pair)

    # A budget stops it, and it resumes without paying twice, although the head has moved.
    counted = f"echo >> runs; ! {HAS.format('靠窗')}"
    assert shell.run("bisect", "--good", good, "--budget", 3, script=counted, status=1)["runs"] == 3
    api.put("later.md", "Later still\n")
    answer = shell.run("bisect", "--good", good, script=counted)
    assert (answer["data_version"], answer["runs"]) == (seat, len((shell.folder / "runs").read_text()))

    scored = f"if {HAS.format('Trip.2')}; then echo 0.4; else echo 0.9; fi"
    answer = shell.run("bisect", "--good", good, "--noisy", "--threshold", 0.5, "--prefix", "trips", script=scored)
    assert (causes_of(answer), answer["confidence"] >= 0.95) == ([("trips/2.md", "added", "Trip 2")], True)

    ok(api.post("/forget", phrase="Pack light", reason="r"))
    answer = shell.run("bisect", "--good", seat, script=f"! {HAS.format('cake')}")
    assert (causes_of(answer), "pruned or forgotten" in shell.messages) == ([("meal.md", "added", "And cake.")], True)

    # Of two causes, the second is found once the first is removed.
    start, either = api.head(), f"! {HAS.format('Wrong')}"
    versions = [api.put("one.md", "Fine\nWrong\r\r\n"), api.put("two.md", "Wrong too\n")]
    answer = shell.run("bisect", "--good", start, script=either, status=1)
    assert (answer["conclusion"], answer["data_version"]) == ("unconfirmed", versions[0])
    route = f"/experiments/{answer['experiment']}/remove-lines"
    ok(api.post(route, plan=ok(api.post(route, dry_run=True))["plan"], reason="r"))
    answer = shell.run("bisect", "--good", start, script=either)
    assert (answer["data_version"], causes_of(answer)) == (versions[1], [("two.md", "added", "Wrong too")])

    # A cause is followed through a rename, although another memory takes its path.
    start, either = api.head(), f"! {HAS.format('Harm')}"
    api.put("old.md", "Fine\nHarm\n")
    api.commit({"op": "rename", "path": "old.md", "to": "new.md"})
    api.put("old.md", "Unrelated\n")
    answer = shell.run("bisect", "--good", start, script=either)
    assert causes_of(answer) == [("old.md", "added", "Harm")]
    api.put("more.md", "Harm again\n")
    route = f"/experiments/{answer['experiment']}/remove-lines"
    ok(api.post(route, plan=ok(api.post(route, dry_run=True))["plan"], reason="r"))
    assert causes_of(shell.run("bisect", "--good", start, script=either)) == [("more.md", "added", "Harm again")]

    for options, script, message in [
        ([], "echo oops; false", "oops"),
        ([], "true", "passes at the bad version"),
        ([], "exit 130", "above 127"),
        (["--threshold", 1], "echo done", "must print its score"),
        (["--timeout", 0.1], "sleep 300", "timed out"),
        (["--bad", good], "true", "must be earlier"),
        (["--prefix", "nowhere"], "true", "No memory changed in nowhere/"),
        (["--bad", "nothing"], "true", "nothing"),
    ]:
        shell.run("bisect", "--good", good, *options, script=script, status=1)
        assert message in shell.messages

    process = shell.start(["bisect", "--good", good], "sleep 300 & echo $! > pid.new; mv pid.new pid; wait")
    eventually((shell.folder / "pid").exists)
    child = psutil.Process(int((shell.folder / "pid").read_text()))
    process.send_signal(signal.SIGTERM)
    assert "again to resume" in process.communicate(timeout=120)[1]
    eventually(lambda: not is_alive(child))
    assert list((shell.folder / "tmp").iterdir()) == []

    # The next command removes the scratch folder of one that was killed, and not that of one that is running.
    process = shell.start(["bisect", "--good", good], "kill -9 $PPID")
    process.communicate(timeout=120)
    [abandoned] = (shell.folder / "tmp").iterdir()
    in_use = abandoned.with_name(abandoned.name.replace(str(process.pid), str(os.getpid()), 1))
    in_use.mkdir()
    shell.start(["bisect", "--good", good], "false").communicate(timeout=120)
    assert list((shell.folder / "tmp").iterdir()) == [in_use]


def test_ablate(shell):
    api = shell.api
    answer = shell.run("ablate", "--memory", "meal.md", "--line", "nuts", "--pairs", 6, script=HAS.format("allergic"))
    assert (answer["conclusion"], answer["difference"], answer["runs"]) == ("helps", 1, 12)
    assert ok(api.get(f"/experiments/{answer['experiment']}"))["subject"]["text"] == "Rule: Ada is allergic to nuts."

    lines = 'echo $(( PASTVIEW_SEED * 10 + $(find "$PASTVIEW_DIR" -type f | wc -l) ))'
    answer = shell.run("ablate", "--memory", "meal.md", "--score", "--pairs", 5, "--jobs", 3, script=lines)
    assert (answer["mean_with"], answer["low"], answer["high"]) == (21, 1, 1)

    shell.run("ablate", "--memory", "meal.md", "--pairs", 5, script="echo oops; false")
    assert ("oops" in shell.messages, "No run passed" in shell.messages) == (True, True)

    branch = api.branch()
    branch.commit({"op": "rename", "path": "meal.md", "to": "food.md"})
    proposal = branch.propose()["id"]
    script = 'grep -q nuts "$PASTVIEW_DIR/food.md" && ! test -e "$PASTVIEW_DIR/meal.md"'
    assert shell.run("ablate", "--proposal", proposal, "--pairs", 6, script=script)["conclusion"] == "helps"
    assert [each["state"] for each in api.all("/experiments", proposal=proposal)] == ["helps"]

    for options, message in [
        (["--memory", "no.md"], "no memory no.md"),
        (["--memory", "meal.md", "--line", "e"], "2 lines"),
    ]:
        shell.run("ablate", *options, script="true", status=1)
        assert message in shell.messages
