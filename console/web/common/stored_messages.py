"""Translates the sentences that Pastview itself stored in English, such as the message of a folder sync's batch."""

import re

from django.utils.translation import gettext, gettext_noop

_TEMPLATES = [
    gettext_noop("Session on {machine}"),
    gettext_noop("Sync from {machine}, not tied to a session"),
    gettext_noop("Sync from {machine}"),
    gettext_noop("Sync with main"),
    gettext_noop("Redacted through the memory stores API"),
    gettext_noop("First scan"),
    gettext_noop("Retention policy"),
    gettext_noop("Imported from git"),
    gettext_noop("Imported from history blocks"),
    gettext_noop("Upgrade legacy files"),
    gettext_noop("Keep what was written to deleted files"),
    gettext_noop("Adopt schema {version}"),
    gettext_noop("Migrate to schema {version}"),
    gettext_noop("Consolidate the records"),
    gettext_noop("Learn from the trace {name}"),
    gettext_noop("Learn from {count} traces"),
    gettext_noop("Task {number} reported wrong current state."),
    gettext_noop("Task {number} reported a leak across scopes."),
    gettext_noop("Task {number} reported lost provenance."),
    gettext_noop("Task {number} was given {path}: wrong current state."),
    gettext_noop("Task {number} was given {path}: a leak across scopes."),
    gettext_noop("Task {number} was given {path}: lost provenance."),
    gettext_noop("A key workflow failed, in task {number}."),
    gettext_noop("Its tasks succeed clearly less often than the stable version's."),
    gettext_noop("The preview branch can't be synced with main: {cause}"),
    gettext_noop("Its share can't rise: {cause}"),
    gettext_noop("The {role} role may not {act}."),
    gettext_noop("A personal token may not {act}. Use the console."),
    gettext_noop("A token restricted to {prefix} may not {act}."),
    gettext_noop("Your access is restricted to some folders, so you may not {act}."),
    gettext_noop("{path} is outside this token's prefix, {prefix}."),
    gettext_noop("{path} is outside the folders that you may read: {folders}"),
    gettext_noop("{path} is outside the folders that you may write: {folders}"),
]
# The values of these placeholders are messages too.
_NESTED = ("role", "act")


def _pattern(template: str) -> re.Pattern[str]:
    numbers = re.sub(r"\\{(number|count)\\}", r"(?P<\1>[0-9,]+)", re.escape(template))
    return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", numbers))


_PATTERNS = {template: _pattern(template) for template in _TEMPLATES}


def stored_message(text: str) -> str:
    """Return the text in the viewer's language if it has the form of one of Pastview's sentences, or else unchanged."""
    for template, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            values = {name: gettext(value) if name in _NESTED else value for name, value in match.groupdict().items()}
            return gettext(template).format_map(values)
    return text
