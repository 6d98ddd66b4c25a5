"""Telling whether the process that made a scratch folder, or started a tool call, has exited."""

import subprocess

from pastview_client.command import processes


def test_a_process_in_another_sandbox_on_this_host_is_never_known_to_have_exited(monkeypatch, tmp_path):
    with subprocess.Popen(["true"]) as child:
        name = processes.process_name(str(child.pid))
    assert processes.has_exited(name)
    monkeypatch.setattr(processes, "_PID_NAMESPACE", str(tmp_path))
    assert not processes.has_exited(name)
