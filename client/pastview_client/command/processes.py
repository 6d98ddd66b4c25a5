"""Finds out whether a process is still running. Hooks use this module, so it imports only what loads quickly."""

import os
import sys


def process_name(process_id: str) -> str:
    """Return `ID@HOST`, or an empty string if the process can't be looked up. Containers may share a folder."""
    if sys.platform == "win32" or not process_id.isdecimal():
        return ""
    return f"{process_id}@{os.uname().nodename}"


def has_exited(process: str) -> bool:
    """Return whether the process with this `process_name` is known to have exited. One on another host never is."""
    process_id = process.partition("@")[0]
    try:
        if process and process == process_name(process_id):
            os.kill(int(process_id), 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
