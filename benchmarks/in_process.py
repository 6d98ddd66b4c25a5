"""Runs Pastview in the benchmark's own process, so that a benchmark decides when the background jobs run."""

import atexit
import os
import shutil
import tempfile
import time
from pathlib import Path

import django
import psutil
from django.core.management import call_command
from django.db import connection

from tests.support.processes import UNSYNCED


def start_pastview(folder=None, **variables):
    """Set up Django with a home in `folder`, or in a temporary folder, and return the folder."""
    if folder is None:
        folder = Path(tempfile.mkdtemp(prefix="pastview-bench-"))
        atexit.register(shutil.rmtree, folder)
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o711)
    for name in [name for name in os.environ if name.startswith("PASTVIEW_")]:
        del os.environ[name]
    os.environ |= {
        "DJANGO_SETTINGS_MODULE": "console.settings",
        "PASTVIEW_HOME": str(folder / "home"),
        "PASTVIEW_EMBEDDER": "none",
        "PASTVIEW_ALLOWED_HOSTS": "testserver",
        "PASTVIEW_LOG_LEVEL": "warning",
        **variables,
    }
    django.setup()
    with connection.cursor() as cursor:
        for name in UNSYNCED:
            cursor.execute(f"ALTER SYSTEM SET {name} = off")
        cursor.execute("SELECT pg_reload_conf()")
    call_command("migrate", verbosity=0)
    return folder


def processor_seconds():
    """Return the processor time that this process and its database connection have used."""
    connection.ensure_connection()
    database = psutil.Process(connection.connection.info.backend_pid).cpu_times()
    return time.process_time() + database.user + database.system
