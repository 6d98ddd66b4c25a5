"""The background job of folder sync."""

from memory.jobs.registry import job
from memory.sync.machines import remove_absent_machines


@job("machines", every=3600)
def expire_machines() -> None:
    remove_absent_machines()
