"""The background jobs that look after the server itself: its processes, its database and its login sessions."""

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore

from console.database.embedded import embedded_server
from console.database.presence import announce
from console.runtime import signals
from memory.jobs.registry import Part, job
from memory.jobs.runner import current_job


@job("presence", every=5, parts=list(Part), early=True)
def announce_process() -> None:
    announce(current_job().runner.parts)


@job("database-restart", every=0.5, parts=list(Part), early=True, enabled=lambda: not settings.DATABASE_URL)
def restart_database() -> None:
    # A service manager stops the database together with this process. A restart then would cut off running requests.
    if not signals.stopping.is_set():
        embedded_server(settings.HOME).restart_if_stopping()


@job("login-sessions", every=3600)
def expire_login_sessions() -> None:
    SessionStore.clear_expired()
