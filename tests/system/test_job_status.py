"""The status of jobs that run in other processes than the one that reports it."""

import re
import zipfile

from tests.support.processes import eventually


def test_doctor_and_metrics_tell_of_jobs_in_other_processes(home, make_home, tmp_path):
    def doctor():
        process = home.start("doctor")
        return process.popen.wait(60), process.output

    def metrics():
        return web.http.get("/metrics", headers={"Authorization": f"Bearer {home.token}"}).text

    (root := tmp_path / "s").mkdir()
    (root / "a.md").write_text("A memory")
    home.start("watch", root).wait_for("ready")
    home.start("serve", "--only", "worker").wait_for("ready")
    web = home.serve("--only", "web")
    eventually(lambda: re.search(r'last_run_timestamp_seconds{name="words",store=""} 1\.\d+e\+09', metrics()))
    assert re.search(r"(?m)^ok +job words: It last ran \d+ s ago\.$", doctor()[1])

    root.rename(tmp_path / "moved")
    eventually(lambda: 'pastview_job_failing{name="watcher",store="s"} 1.0' in metrics())
    status, report = doctor()
    assert status == 1
    assert re.search(r"(?m)^fault +job watcher of s: It keeps failing\..* with Unavailable in memory\.\S+ The", report)

    (tmp_path / "moved").rename(root)
    eventually(lambda: 'pastview_job_failing{name="watcher",store="s"} 0.0' in metrics())
    assert re.search(r"(?m)^ok +job watcher of s: .* It last failed", doctor()[1])

    home.run("backup", tmp_path / "backup.zip")
    assert "jobs_jobstatus.copy" not in zipfile.ZipFile(tmp_path / "backup.zip").namelist()
    recovered = make_home(empty=True)
    recovered.run("recover", tmp_path / "backup.zip")
    assert " job " not in recovered.run("doctor").stdout
