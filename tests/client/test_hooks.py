"""Hooks tie each edit to the session that made it, or to none."""

import json
import random
import subprocess
import time
from unittest.mock import patch

import pytest

from tests.support.api import ok, put
from tests.support.forgetting import forget
from tests.support.hooks import Session, connect, writers
from tests.support.machines import open_proposals

pytestmark = pytest.mark.usefixtures("uploads")


@pytest.fixture
def agent(bench, laptop):
    bench.commit(put("MEMORY.md", "- first fact\n"), put("other.md", "- other fact\n"))
    connect(laptop, "--prefix", "")
    return laptop


@pytest.fixture
def session(agent):
    return Session(agent).start()


def consumed(bench, session):
    reads = ok(bench.get(f"/tasks/{session.task(bench)['id']}"))["consumed"]
    return [(read["path"], read["data_version"]) for read in reads]


def test_a_correction_is_pulled_before_the_session_loads_its_memory(bench, agent):
    corrected = bench.put("MEMORY.md", "- corrected\n")
    session = Session(agent).start()
    assert (session.warning, agent.texts()["MEMORY.md"]) == ("", "- corrected\n")
    session.end()
    assert consumed(bench, session) == [("MEMORY.md", corrected)]
    assert session.task(bench)["data_version"] == corrected


def test_each_call_that_changes_memory_is_pushed_at_once(bench, session):
    session.append("MEMORY.md", "- edited\n")
    assert bench.texts()["MEMORY.md"].endswith("- edited\n")
    session.shell("echo '- appended' >> MEMORY.md; mv other.md moved.md; echo new > new.md")
    assert bench.texts() == session.machine.texts()
    session.shell("rm new.md")
    assert "new.md" not in bench.texts()
    assert writers(bench, "MEMORY.md") == [None, session.id, session.id]
    assert (writers(bench, "moved.md"), writers(bench, "new.md")) == ([None, session.id], [session.id] * 2)
    assert [step["kind"] for step in session.steps(bench)] == ["start", "prompt", *["tool", "write"] * 3]


def test_a_resumed_session_is_the_same_task_and_ends_without_an_outcome(bench, session):
    session.end()
    session.start("Go on", source="resume").append("MEMORY.md", "- more\n")
    assert session.task(bench)["finished_at"] is None
    session.end()
    assert session.task(bench)["finished_at"]
    assert session.task(bench)["outcome"] is None


def test_what_a_session_reads_is_consumed_and_what_it_only_names_is_not(bench, agent):
    version = bench.commit(*(put(f"{name}.md", f"- a fact about {name}\n") for name in ("read", "cat", "grep", "ls")))
    session = Session(agent).start()
    session.call("Read", {"file": {"content": "- a fact about read\n"}}, file_path=str(agent.folder / "read.md"))
    session.shell("cat cat.md; grep -r 'about grep' .; ls ls.md")
    session.end()
    assert sorted(consumed(bench, session)[1:]) == [("cat.md", version), ("grep.md", version), ("read.md", version)]


@pytest.mark.parametrize("offline", [False, True])
def test_an_edit_by_hand_is_kept_apart_from_the_sessions(bench, session, network, offline):
    network.down = offline
    session.machine.append("MEMORY.md", "- by hand\n")
    session.append("MEMORY.md", "- by the agent\n")
    session.machine.append("MEMORY.md", "- by hand again\n")
    session.shell("echo '- by the shell' >> MEMORY.md")
    session.machine.append("MEMORY.md", "- by hand at last\n")
    network.down = False
    session.end()
    assert writers(bench, "MEMORY.md") == [None, None, session.id, None, session.id, None]
    assert bench.texts() == session.machine.texts()


@pytest.mark.parametrize("tool", ["Edit", "Read", "WebFetch", "AskUserQuestion"])
def test_a_call_is_not_blamed_for_a_file_that_it_cannot_write(bench, session, tool):
    with session.calling(tool, file_path=str(session.machine.folder / "other.md")):
        session.machine.append("MEMORY.md", "- by hand\n")
    session.end()
    assert writers(bench, "MEMORY.md") == [None, None]


def test_an_edit_during_the_shell_commands_of_two_sessions_is_tied_to_neither(bench, agent, session):
    with Session(agent).start().calling("Bash", command="make"):
        session.shell("echo '- unclear' >> MEMORY.md")
        session.append("other.md", "- clear\n")
    assert (writers(bench, "MEMORY.md"), writers(bench, "other.md")) == ([None, None], [None, session.id])


def test_an_upload_leaves_an_edit_to_the_call_that_is_still_running(bench, agent, session):
    other = Session(agent).start()
    with session.calling("Bash", command="./learn; make"):
        agent.append("MEMORY.md", "- learnt\n")
        other.call("WebFetch", url="https://example.org")
        other.end()
    assert writers(bench, "MEMORY.md") == [None, session.id]


@pytest.mark.parametrize("end", ["denied", "failed", "killed", "start unseen", "waited for permission"])
def test_a_call_that_did_not_run_then_is_not_blamed(bench, agent, session, end):
    finish = session.begin("Edit" if end == "failed" else "Bash", file_path=str(agent.folder / "MEMORY.md"))
    if end == "start unseen":
        session.fire("Stop")
    agent.append("MEMORY.md", "- by hand\n")
    match end:
        case "denied":
            session.shell("true")
            session.end()
        case "failed":
            finish("PostToolUseFailure", error="No such text")
        case "killed":
            Session(agent).start()
        case "start unseen":
            finish()
        case "waited for permission":
            with patch("time.time", return_value=time.time() + 60):
                finish(duration_ms=10)
    assert writers(bench, "MEMORY.md") == [None, None]


@pytest.mark.parametrize("still_runs", [True, False])
def test_a_subagents_call_outlasts_the_turn_only_while_it_runs_in_the_background(bench, agent, session, still_runs):
    with session.calling("Bash", subagent="a1", command="./learn"):
        session.fire("Stop", background_tasks=[{"id": "a1", "type": "subagent"}] if still_runs else [])
        session.fire("UserPromptSubmit", prompt="Meanwhile")
        agent.append("MEMORY.md", "- learnt\n")
    assert writers(bench, "MEMORY.md") == [None, session.id if still_runs else None]


def test_a_shell_command_leaves_a_file_to_the_subagent_that_is_writing_it(bench, agent, session):
    with session.calling("Edit", subagent="a1", file_path=str(agent.folder / "other.md")):
        agent.append("other.md", "- learnt\n")
        session.shell("true")
    assert writers(bench, "other.md") == [None, session.id]
    *_, edit, write = session.steps(bench)
    assert (edit["options"]["tool"], edit["options"]["call"]) == ("Edit", write["options"]["call"])


def test_the_call_of_a_killed_agent_does_not_keep_edits_from_later_sessions(bench, agent, session):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as program:
        with patch.dict(agent.env, CLAUDE_PID=str(program.pid)):
            Session(agent).start().begin("Bash", command="make")
        session.shell("echo '- unclear' >> MEMORY.md")
    session.shell("echo '- clear' >> MEMORY.md")
    assert writers(bench, "MEMORY.md") == [None, None, session.id]


def test_a_pull_during_a_call_is_not_the_sessions_edit(bench, agent, session):
    with session.calling("Bash", command="make"):
        bench.put("MEMORY.md", "- corrected\n")
        agent.sync()
    session.end()
    assert (writers(bench, "MEMORY.md"), bench.texts()["MEMORY.md"]) == ([None, None], "- corrected\n")


def test_sessions_that_ran_offline_arrive_each_with_its_own_lines(bench, agent, network):
    network.down, sessions = True, []
    for number in range(5):
        sessions.append(session := Session(agent).start(f"Prompt {number}"))
        session.append("MEMORY.md", f"- fact {number}\n")
        session.end()
    assert "may be out of date. Pastview can't be reached" in json.loads(session.warning)["systemMessage"]
    assert "Session events that are still to be sent: 20" in agent.status()
    network.down = False
    bench.put("MEMORY.md", "- from elsewhere\n- first fact\n")
    agent.sync()
    assert writers(bench, "MEMORY.md") == [None, None, *(session.id for session in sessions)]
    assert agent.texts() == bench.texts()
    assert bench.texts()["MEMORY.md"].count("\n") == 7
    assert [step["kind"] for step in sessions[2].steps(bench)] == ["start", "prompt", "tool", "write", "end"]
    assert "still to be sent" not in agent.status()


def test_a_lost_answer_repeats_no_event_and_no_line(bench, session, network):
    network.loses_answers = True
    session.append("MEMORY.md", "- one\n")
    session.append("MEMORY.md", "- two\n")
    network.loses_answers = False
    session.end()
    assert bench.texts()["MEMORY.md"] == "- first fact\n- one\n- two\n"
    assert [step["kind"] for step in session.steps(bench)] == ["start", "prompt", *["tool", "write"] * 2, "end"]


def test_a_long_session_arrives_whole_and_in_order(bench, session):
    for number in range(120):
        session.call("WebFetch", url=f"https://example.org/{number}")
    session.append("MEMORY.md", "- at last\n")
    assert [step["kind"] for step in session.steps(bench)] == ["start", "prompt", *["tool"] * 121, "write"]


def test_a_held_write_is_one_proposal_and_later_lines_keep_their_sessions(bench, agent, session):
    ok(bench.post("/settings", protected_paths=["MEMORY.md"]))
    session.append("MEMORY.md", "- held\n")
    later = Session(agent).start()
    later.append("MEMORY.md", "- later\n")
    later.append("other.md", "- free\n")
    assert writers(bench, "other.md") == [None, later.id]
    for _ in range(2):
        [proposal] = open_proposals(bench)
        ok(bench.resolve(proposal))
        agent.sync()
    assert writers(bench, "MEMORY.md") == [None, session.id, later.id]


def test_a_rejected_line_is_gone_when_the_next_session_starts(bench, agent, session):
    ok(bench.post("/settings", protected_paths=["MEMORY.md"]))
    session.append("MEMORY.md", "- wrong\n")
    ok(bench.reviewer.post(f"/proposals/{open_proposals(bench)[0]['id']}/reject", reason="no"))
    Session(agent).start().end()
    assert (agent.texts()["MEMORY.md"], open_proposals(bench)) == ("- first fact\n", [])


def test_rolling_a_session_back_removes_its_lines_from_every_machine(bench, agent, session, desktop):
    session.append("MEMORY.md", "- wrong\n")
    session.shell("echo wrong > wrong.md")
    Session(agent).start().append("MEMORY.md", "- right\n")
    ok(bench.post("/rollbacks", roots=[{"task": session.task(bench)["id"]}], reason="Poisoned"))
    connect(desktop, "--prefix", "")
    Session(agent).start()
    assert agent.texts() == desktop.texts() == {"MEMORY.md": "- first fact\n- right\n", "other.md": "- other fact\n"}


def test_a_session_that_wipes_the_folder_deletes_nothing(bench, agent, session):
    session.shell("rm *.md")
    assert "has lost 2 of its 2 files" in Session(agent).start().warning
    assert "Waiting to be sent: other.md (deleted)" in agent.status()
    agent.save("MEMORY.md", "- first fact\n")
    agent.save("other.md", "- other fact\n")
    agent.sync()
    assert bench.ops("MEMORY.md") == bench.ops("other.md") == ["create"]


def test_forgetting_empties_what_waits_in_the_journal(bench, agent, network):
    bench.put("MEMORY.md", "- code hunter2-9f3a\n")
    session = Session(agent).start("My code: hunter2-9f3a")
    network.down = True
    session.shell("cat MEMORY.md; echo '- kept' >> MEMORY.md")
    network.down = False
    forget(bench, phrase="hunter2-9f3a")
    session.end()
    assert not agent.has_anywhere("hunter2-9f3a")
    assert "hunter2-9f3a" not in str([session.steps(bench), session.task(bench), bench.texts()])
    assert bench.texts()["MEMORY.md"].endswith("- kept\n")


def test_excluded_and_refused_files_do_not_stop_a_sessions_other_edits(bench, agent, session):
    session.shell("mkdir node_modules; echo x > node_modules/a.md; echo x > 'a\\b.md'; echo '- new' >> MEMORY.md")
    assert set(bench.texts()) == {"MEMORY.md", "other.md"}
    assert writers(bench, "MEMORY.md") == [None, session.id]


def test_a_session_in_another_project_is_not_recorded(bench, agent):
    stranger = Session(agent)
    stranger.project = agent.home
    stranger.start().end()
    assert bench.all("/tasks") == []


@pytest.mark.parametrize("seed", range(3))
def test_no_line_is_ever_tied_to_a_session_that_did_not_write_it(bench, agent, network, uploads, seed):
    chance, authors = random.Random(seed), {}
    sessions, running = [Session(agent).start() for _ in range(2)], {}
    for number in range(60):
        network.down, uploads.postponed = chance.random() < 0.3, chance.random() < 0.5
        session, path, line = chance.choice(sessions), chance.choice(["MEMORY.md", "other.md"]), f"- {number}\n"
        if chance.random() < 0.15 and not running:
            agent.append(path, line)
        elif chance.random() < 0.1:
            bench.put(path, line + bench.texts()[path])
        elif session not in running:
            tool = chance.choice(["Bash", "Edit"])
            running[session] = path, session.begin(tool, file_path=str(agent.folder / path))
            # Two writers of one file at one moment can't be told apart, unless both are shells.
            if len(running) == 2 and len({path for path, _ in running.values()}) == 1:
                running.pop(session)[1]()
        else:
            path, finish = running.pop(session)
            agent.append(path, line)
            authors[line] = session.id
            finish()
    network.down = False
    agent.sync()
    assert agent.texts() == bench.texts()
    tied = 0
    for path in ("MEMORY.md", "other.md"):
        texts, seen = sorted(bench.past_texts(path), key=len), set()
        for text, writer in zip(texts, writers(bench, path), strict=True):
            added = set(text.splitlines(keepends=True)) - seen
            seen |= added
            assert writer is None or {authors.get(line) for line in added} == {writer}
            tied += writer is not None
    assert tied > len(authors) / 3


def test_a_proxys_limit_loses_only_the_step_that_is_too_large_for_it(bench, session, network):
    network.down = True
    for number in range(8):
        session.append("MEMORY.md", f"- fact {number}\n")
    session.call("Bash", command="echo " + "long " * 1000)
    network.down, network.most_bytes = False, 1500
    session.end()
    assert bench.texts() == session.machine.texts()
    assert writers(bench, "MEMORY.md") == [None, *[session.id] * 8]
    assert [step["kind"] for step in session.steps(bench)] == ["start", "prompt", *["tool", "write"] * 8, "end"]


def test_hooks_do_nothing_during_a_trial(bench, agent, monkeypatch):
    monkeypatch.setenv("PASTVIEW_DIR", "scratch")
    monkeypatch.setenv("PASTVIEW_TASK", "7")
    bench.put("MEMORY.md", "- corrected\n")
    Session(agent).start().end()
    assert (agent.texts()["MEMORY.md"], bench.all("/tasks")) == ("- first fact\n", [])
