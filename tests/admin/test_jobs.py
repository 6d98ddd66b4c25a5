"""The runner of background jobs, and the status that it saves."""

import errno
import re
import threading
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.db import connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from console.doctor.jobs import check_jobs
from memory.core.errors import NotFound
from memory.db import sql
from memory.db.locks import JobKey, LockSpace
from memory.jobs import jobs as status_job
from memory.jobs.models import JobStatus
from memory.jobs.registry import Job, Part, all_jobs
from memory.jobs.runner import Runner, current_job
from tests.support.processes import eventually

SECRET = "hun" + "ter2"


@pytest.fixture
def start(transactional_db, monkeypatch):
    """Runs a function as the job `trial`, as one process would, and saves its status."""

    @contextmanager
    def running(function, **options):
        monkeypatch.setitem(all_jobs(), "trial", Job("trial", function, 0.01, stop_timeout=30, **options))
        saving = Job("status", status_job.save_statuses, 0.01, stop_timeout=30)
        with Runner(list(Part)).running([all_jobs()["trial"], saving]) as runner:
            yield runner

    return running


def saved(**conditions):
    return eventually(JobStatus.objects.filter(name="trial", **conditions).first)


def finding(parts=tuple(Part)):
    [found] = [found for found in check_jobs(parts) if found.subject == "job trial"]
    return found


def gauges(bench):
    families = text_string_to_metric_families(bench.http.get("/metrics", headers=bench.headers).text)
    samples = [sample for family in families for sample in family.samples if sample.labels.get("name") == "trial"]
    return {sample.name.removeprefix("pastview_job_"): sample for sample in samples}


def test_every_module_of_jobs_or_of_retention_is_in_an_installed_app():
    """The registries look nowhere else, so such a module would be ignored without a word."""
    root = Path(__file__).parents[2]
    modules = [path for name in ("jobs.py", "retention.py") for path in root.glob(f"[cm]*/**/{name}")]
    declaring = {path.parent for path in modules if re.search(r"(?m)^(@job|declare)\(", path.read_text())}
    assert len(declaring) > 8
    assert declaring - {Path(app.path) for app in apps.get_app_configs()} == set()


def test_the_leader_locks_are_those_of_the_release():
    assert {name: job.leader_lock for name, job in all_jobs().items() if job.leader_lock} == {
        "words": 1,
        "cleaning": 2,
        "reindexing": 9,
        "replays": 3,
        "releases": 4,
        "webhooks": 5,
        "findings": 6,
        "findings-cleaning": 7,
        "findings-judging": 8,
        "embedding": 0x50560007,
        "vector-indexes": 0x5056000A,
    }
    assert (LockSpace.JOB, LockSpace.WATCHER) == (0x50560010, 0x50560005)


def test_a_job_that_keeps_failing_is_a_fault_until_it_recovers(bench, start):
    repaired = threading.Event()
    with start(lambda: None if repaired.is_set() else 1 / 0):
        saved(failures__gte=3)
        assert finding().level == "fault"
        assert gauges(bench)["failing"].value == 1
        repaired.set()
        status = saved(failures=0)
    assert finding().level == "ok"
    assert "ZeroDivisionError" in finding().detail
    metrics = gauges(bench)
    assert metrics["failing"].value == 0
    assert metrics["last_run_timestamp_seconds"].value >= status.last_run_at.timestamp()
    assert metrics["last_error_timestamp_seconds"].labels["error"].startswith("ZeroDivisionError in memory.")


@pytest.mark.parametrize(
    ("error", "described"),
    [
        (ValueError(SECRET), "ValueError"),
        (NotFound("There is no memory at {path}.", path=f"{SECRET}.md"), "NotFound"),
        (OSError(errno.ENOSPC, SECRET, f"{SECRET}.md"), "OSError (No space left on device)"),
    ],
)
def test_the_saved_error_quotes_nothing(start, error, described):
    def fail():
        raise error

    with start(fail):
        assert saved(failures__gte=1).last_error == f"{described} in memory.jobs.runner._run_once"


def test_a_job_that_runs_often_is_saved_once_a_minute(start, monkeypatch):
    monkeypatch.setattr(status_job, "_REFRESH_SECONDS", 10**12)
    runs = []
    with start(lambda: runs.append(1)):
        first, before = saved(failures=0, last_run_at__isnull=False), len(runs)
        eventually(lambda: len(runs) > before + 20)
        assert saved().last_run_at == first.last_run_at
        monkeypatch.setattr(status_job, "_REFRESH_SECONDS", 1)
        saved(last_run_at__gt=first.last_run_at)


def test_a_healthy_process_does_not_hide_the_failures_of_another(start, monkeypatch):
    with start(lambda: None):
        saved(last_run_at__isnull=False)
        with start(lambda: 1 / 0):
            saved(failures__gte=3)
        failed = saved()
        monkeypatch.setattr(status_job, "_REFRESH_SECONDS", 0.01)
        assert saved(last_run_at__gt=failed.last_run_at).keeps_failing


@pytest.mark.parametrize(("long_running", "overdue"), [(False, True), (True, False)])
def test_a_run_that_never_ends_is_overdue_unless_the_job_is_long_running(bench, start, long_running, overdue):
    JobStatus.objects.create(name="trial", last_run_at=timezone.now() - timedelta(hours=1))
    with start(lambda: current_job().stopping.wait(), long_running=long_running) as runner:
        [thread] = runner.threads("trial")
        eventually(lambda: ("last_run_at" in status_job._saved.get(thread, {})) or (overdue and thread.in_run))
        assert ("overdue" in finding().detail) == overdue
        assert gauges(bench)["overdue"].value == overdue
        assert finding([Part.WEB]).level == "ok"


def test_one_process_leads_and_another_takes_over_when_it_cannot_run(start):
    able, second_ran = threading.Event(), threading.Event()
    able.set()
    with start(lambda: None, leader_lock=JobKey.WORDS, can_run=able.is_set):
        saved(last_run_at__isnull=False)
        with start(second_ran.set, leader_lock=JobKey.WORDS) as second:
            eventually(lambda: second.threads("trial")[0].leads is False)
            assert not second_ran.is_set()
            able.clear()
            eventually(second_ran.is_set)


def test_a_job_whose_connection_was_closed_takes_its_lock_again(start):
    locks = []

    def run():
        locks.append(sql.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"))
        connection.close()

    with start(run, leader_lock=JobKey.WORDS):
        eventually(lambda: len(locks) > 3)
    assert set(locks) == {1}


def test_a_job_that_is_switched_off_loses_its_status(transactional_db, monkeypatch):
    monkeypatch.setattr("memory.jobs.runner.all_jobs", lambda: {"embedding": all_jobs()["embedding"]})
    JobStatus.objects.create(name="embedding")
    with Runner([Part.WORKER]).running_parts(early=False):
        assert not JobStatus.objects.exists()


def test_expired_login_sessions_are_deleted(transactional_db):
    for key, days in (("expired", -1), ("valid", 1)):
        Session.objects.create(session_key=key, expire_date=timezone.now() + timedelta(days=days))
    all_jobs()["login-sessions"].function()
    assert [session.session_key for session in Session.objects.all()] == ["valid"]
