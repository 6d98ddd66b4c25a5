"""The `pastview` command. Its subcommands are Django management commands, so manage.py has them too."""

import gc
import os
import sys
from importlib.metadata import version
from pathlib import Path

import django
from django.core.management import execute_from_command_line, find_commands, load_command_class

_FIRST_STEPS = """\
To start, run `pastview serve DIR` on a directory of memories, or `pastview serve` to explore a sample.
Commands open the database in PASTVIEW_HOME or at PASTVIEW_DATABASE_URL directly, and need no running server.
To connect an agent or a folder to a server on another machine, use `pastview-client`."""


def _require_utf8() -> None:
    """Restart in UTF-8 mode if needed. In another locale, Python could not open a file with a Chinese name."""
    if sys.getfilesystemencoding() != "utf-8":
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, "PYTHONUTF8": "1"})


def manage() -> None:
    _require_utf8()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
    execute_from_command_line()


def command_names() -> list[str]:
    return sorted(find_commands(str(Path(__file__).parent / "management")))


def main() -> None:
    _require_utf8()
    # Another project's settings may be named in the user's shell.
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    # Importing makes little garbage, and collecting during it would take a third of a command's start-up time.
    gc.disable()
    django.setup()
    gc.freeze()
    gc.enable()
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in command_names():
        load_command_class("console", name).run_from_argv(["pastview", name, *arguments])
    elif name == "--version":
        print(f"pastview {version('pastview')}")
    elif name in ("-h", "--help", "help"):
        print(_usage())
    else:
        print(f"pastview: there is no command {name!r}.\n\n{_usage()}", file=sys.stderr)
        sys.exit(2)


def _usage() -> str:
    commands = [f"  {name:14}{load_command_class('console', name).help}" for name in command_names()]
    return "\n".join(["usage: pastview COMMAND [--help] ...", "", *commands, "", _FIRST_STEPS])


if __name__ == "__main__":
    main()
