"""Brings the Chinese catalogue up to date with the source, and compiles it. It needs no gettext programs."""

import ast
import io
import sys
from pathlib import Path

from babel.messages import Catalog, extract, mofile, pofile
from django.utils.translation.template import templatize

from memory.core import errors

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "console/locale/zh_Hans/LC_MESSAGES/django.po"
COMPILED = SOURCE.with_suffix(".mo")
# Only commands and logs show what these say, and those stay in English.
_NOT_IN_THE_CONSOLE = [
    "console/api",
    "console/database",
    "console/management",
    "console/doctor",
    "console/metrics",
    "console/runtime",
    "console/http/health.py",
    "console/home.py",
    "memory/stores/backup.py",
    "memory/branches/from_directory.py",
    "memory/disk/git.py",
    "memory/stores/export.py",
    "memory/stores/importers/git.py",
    "memory/stores/removal.py",
    "memory/search/jobs.py",
    "memory/text/format/file_history.py",
    "memory/text/diff/patches.py",
]
_MESSAGE_CLASSES = [
    "Message",
    "InternalError",
    *(name for name, value in vars(errors).items() if isinstance(value, type) and issubclass(value, Exception)),
]
_KEYWORDS = {
    **dict.fromkeys(["_", "gettext", "gettext_lazy", "gettext_noop", *_MESSAGE_CLASSES]),
    "ngettext": (1, 2),
    "pgettext": ((1, "c"), 2),
    "pgettext_lazy": ((1, "c"), 2),
}


def python_files():
    files = sorted(path for folder in ("console", "memory") for path in (ROOT / folder).rglob("*.py"))
    return [path for path in files if not any(path.is_relative_to(ROOT / left) for left in _NOT_IN_THE_CONSOLE)]


def filled_too_early():
    """The places where a message is an f-string, and so has no template to look up."""
    return [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in python_files()
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", getattr(node.func, "attr", None)) in _KEYWORDS
        and node.args
        and isinstance(node.args[0], ast.JoinedStr)
    ]


def messages_in_source():
    sources = [path.read_text() for path in python_files()]
    for path in sorted((ROOT / "templates").rglob("*.html")):
        sources.append("\n".join(line.strip() for line in templatize(path.read_text()).splitlines()))
    found = Catalog(project="Pastview")
    for source in sources:
        for _, message, _, context in extract.extract("python", io.BytesIO(source.encode()), _KEYWORDS):
            found.add(message, context=context)
    return found


def read_catalogue():
    with SOURCE.open("rb") as file:
        return pofile.read_po(file)


def compiled(catalogue):
    file = io.BytesIO()
    mofile.write_mo(file, catalogue)
    return file.getvalue()


def untranslated(catalogue):
    return [m.id for m in catalogue if m.id and not all(m.string if m.pluralizable else [m.string])]


def main():
    catalogue = read_catalogue()
    catalogue.update(messages_in_source(), no_fuzzy_matching=True, update_creation_date=False)
    with SOURCE.open("wb") as file:
        pofile.write_po(file, catalogue, width=120, sort_output=True, ignore_obsolete=True)
    catalogue = read_catalogue()
    COMPILED.write_bytes(compiled(catalogue))
    if missing := untranslated(catalogue):
        sys.exit(f"Messages to translate in {SOURCE.relative_to(ROOT)}: {len(missing)}. Then run this again.")


if __name__ == "__main__":
    main()
