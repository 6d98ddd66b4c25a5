"""Finds out whether a process is still running. Hooks use this module, so it imports only what loads quickly."""

import os
import sys

_PID_NAMESPACE = "/proc/self/ns/pid"


def process_name(process_id: str) -> str:
    """Return `ID@HOST.NAMESPACE`, or an empty string if the process can't be looked up.

    Containers and sandboxes can't see each other's processes, but may share a folder and even the host's name.
    """
    if sys.platform == "win32" or not process_id.isdecimal():
        return ""
    namespace = os.stat(_PID_NAMESPACE).st_ino if os.path.exists(_PID_NAMESPACE) else 0
    return f"{process_id}@{os.uname().nodename}.{namespace}"


def has_exited(process: str) -> bool:
    """Return whether the process with this `process_name` is known to have exited. One that runs elsewhere never is."""
    process_id = process.partition("@")[0]
    try:
        if process and process == process_name(process_id):
            os.kill(int(process_id), 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
