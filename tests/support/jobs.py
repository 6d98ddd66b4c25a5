"""Runs background jobs in the test's own process."""

from memory.jobs.registry import Part, all_jobs
from memory.jobs.runner import Runner


def running(*names):
    return Runner(list(Part)).running([all_jobs()[name] for name in names])
