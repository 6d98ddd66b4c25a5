"""A job's child process does not outlive its parent."""

import signal
import subprocess
import sys


def test_a_child_exits_when_the_pipe_from_its_parent_closes(tmp_path):
    (tmp_path / "endless.py").write_text("import sys, time\nprint(sys.argv[1:], flush=True)\ntime.sleep(600)\n")
    command = [sys.executable, "-m", "memory.jobs.child_main", "endless", "a store"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "['a store']\n"
        assert child.poll() is None
        child.stdin.close()
        assert child.wait(60) == 1


def test_ctrl_c_ends_a_child_without_a_traceback(tmp_path):
    (tmp_path / "interrupted.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    command = [sys.executable, "-m", "memory.jobs.child_main", "interrupted"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert (child.stderr.read(), child.wait(60)) == (b"", -signal.SIGINT)
