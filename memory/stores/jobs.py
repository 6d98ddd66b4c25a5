"""The job that marks the directories of inline stores, so that a Pastview with another database notices this one."""

from memory.jobs.registry import Part, job
from memory.stores.sharing import DirectoryMarks

_marks = DirectoryMarks()


@job("directory-marks", every=1, parts=list(Part), early=True)
def mark_directories() -> None:
    _marks.renew()
