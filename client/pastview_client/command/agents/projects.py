"""Names a project in a way that is the same on every machine."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

# The URL form, and the short form of ssh. Users, passwords and ports differ between machines.
_REMOTE = re.compile(r"(?:\w[\w+]*://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/]*@)?([^/:]{2,}):(?!//))(.+)")


def project_name(project: Path) -> str:
    """Return the host and path of the project's git remote, such as `github.com/acme/shop`, or else a folder's name."""
    remotes = _git(project, "remote").split()
    remote = _git(project, "config", f"remote.{'origin' if 'origin' in remotes else remotes[0]}.url") if remotes else ""
    remote = remote.rstrip("/\\").removesuffix(".git").rstrip("/\\")
    if match := _REMOTE.fullmatch(remote):
        parts = [match[1] or match[2], *unquote(match[3]).split("/")]
        return "/".join(folder_name(part.lower()) for part in parts if part)
    return folder_name(Path(remote).name or project.name)


def folder_name(name: str) -> str:
    """Return a name that a store accepts as a folder on every system."""
    return re.sub(r"[^\w.@-]+", "-", name).strip(".-") or "unnamed"


def _git(project: Path, *arguments: str) -> str:
    try:
        return os.fsdecode(subprocess.run(["git", *arguments], cwd=project, capture_output=True).stdout).strip()
    except FileNotFoundError:
        return ""
