"""Works out whether a session got a URL, an address or an account number from a tool or from the person."""

import re
from collections.abc import Collection, Iterable

from memory.text.checks.identifiers import Identifier, mentioned_keys

# Claude Code and OpenClaw deliver the report of a background task as a prompt that starts in one of these ways.
_REPORT = re.compile(
    r"<(?:task-notification|teammate-message|agent-message|cross-session-message|subagent[\w-]{0,20})\b"
    r"|\[(?:Internal task completion event|Inter-session message|Subagent\b|SYSTEM NOTIFICATION)"
    r"|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT|\bA (?:background|subagent) task \"",
    re.IGNORECASE,
)


class Sources:
    """What a session has been told so far, and by whom. Add its prompts and tool calls in their order."""

    def __init__(self) -> None:
        self._from_person: set[str] = set()
        self._from_tools: dict[str, int] = {}

    def add_prompt(self, step: int, text: str) -> None:
        """Add a prompt. From where a subagent's report starts, it counts as the result of a tool."""
        start = report.start() if (report := _REPORT.search(text)) else len(text)
        self._from_person |= mentioned_keys(text[:start])
        self._add_result(step, mentioned_keys(text[start:]))

    def add_call(self, step: int, arguments: str, result: str, urls: Iterable[str] = ()) -> None:
        """Add a tool call. What its result only repeats from its arguments did not come from the tool."""
        self._add_result(step, mentioned_keys("\n".join([result, *urls])) - mentioned_keys(arguments))

    def _add_result(self, step: int, keys: set[str]) -> None:
        """Record that a step's result had these keys. Each key keeps the first step that had it."""
        for key in keys:
            self._from_tools.setdefault(key, step)

    def untrusted_step(self, identifier: Identifier, known: Collection[str] = ()) -> int | None:
        """Return the first step whose result had the identifier, unless the person gave it or its key is `known`.

        A URL that no one gave in full is judged by the URL without its query, and then by its host.
        """
        for keys in (identifier.keys, *((key,) for key in identifier.broader)):
            if any(key in self._from_person or key in known for key in keys):
                return None
            if steps := [self._from_tools[key] for key in keys if key in self._from_tools]:
                return min(steps)
        return None
