"""What `connect` needs to know about an agent program."""

from pathlib import Path
from typing import Protocol


class Adapter(Protocol):
    """Finds one agent program's memory, and installs its hooks."""

    name: str
    """The program's name, as people write it."""
    hooks_apply: str
    """The end of a sentence that tells the person when new hooks take effect."""
    loaded: list[str]
    """The memories that it loads when a session starts."""

    def project(self, directory: Path) -> Path:
        """Return the project that is meant when the command is run in `directory`."""

    def memory_folder(self, project: Path) -> Path: ...

    def default_prefix(self, project: Path) -> str:
        """Return the project's folder inside the person's folder. It must be the same on all their machines."""

    def settings_file(self) -> Path: ...

    def check_settings(self) -> None:
        """Raise InvalidInput if the hooks can't be installed, or would not run."""

    def install(self, settings_file: Path, command: list[str]) -> None:
        """Make the program run `command` for each event. It is repeated for every project that is connected."""

    def uninstall(self, settings_file: Path) -> None: ...
