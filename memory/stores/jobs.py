"""The job that marks the directories of inline stores, so that a Pastview with another database notices this one."""

from memory.jobs.registry import Part, job
from memory.jobs.runner import current_job
from memory.stores.sharing import DirectoryMarks

# With many stores the pause grows, so that the job takes about the same share of the time.
_SECONDS_A_STORE, _LONGEST_PAUSE_SECONDS = 0.1, 20
_marks = DirectoryMarks()


@job("directory-marks", every=1, parts=list(Part), early=True)
def mark_directories() -> None:
    stores = _marks.renew()
    current_job().stopping.wait(min(stores * _SECONDS_A_STORE, _LONGEST_PAUSE_SECONDS))
