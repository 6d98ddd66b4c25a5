"""The background job of tasks."""

from memory.jobs.registry import job
from memory.tasks.sessions.recording import end_silent_sessions


@job("sessions", every=3600)
def end_sessions() -> None:
    end_silent_sessions()
