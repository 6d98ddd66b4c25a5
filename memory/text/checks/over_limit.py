"""Works out which lines of a long file an agent does not load at the start of a session."""

from typing import NamedTuple

CLAUDE_CODE, OPENCLAW = "claude-code", "openclaw"
INDEX_FILE = "MEMORY.md"
OPENCLAW_FILES = ("AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", INDEX_FILE)
"""The files that OpenClaw loads, in the order in which they use up its limit for all files."""

_CLAUDE_CODE_LINES, _CLAUDE_CODE_CHARACTERS = 200, 25_000
_OPENCLAW_FILE, _OPENCLAW_USER_FILE, _OPENCLAW_TOTAL = 20_000, 4_000, 60_000
# OpenClaw gives about this share of a file's limit to the file's start, and the rest to its end.
_OPENCLAW_START = 0.75


class Cut(NamedTuple):
    """The lines that an agent does not load, or loads only in part."""

    line: int
    last_line: int
    rule: str
    """One of `claude_code_lines`, `claude_code_characters`, `openclaw_file` and `openclaw_total`."""
    limit: int
    """The limit that was passed, in lines or in characters."""


def claude_code_cut(text: str) -> Cut | None:
    """Return where Claude Code cuts a MEMORY.md with this text, or None if it loads all of it."""
    text = text.rstrip()
    last_line = _line_at(text, len(text))
    cuts = []
    if last_line > _CLAUDE_CODE_LINES:
        cuts.append(Cut(_CLAUDE_CODE_LINES + 1, last_line, "claude_code_lines", _CLAUDE_CODE_LINES))
    if len(text) > _CLAUDE_CODE_CHARACTERS:
        line = _line_at(text, _CLAUDE_CODE_CHARACTERS + 1)
        cuts.append(Cut(line, last_line, "claude_code_characters", _CLAUDE_CODE_CHARACTERS))
    return min(cuts, key=lambda cut: cut.line, default=None)


def openclaw_cuts(texts: dict[str, str]) -> dict[str, Cut]:
    """Return, by file name, where OpenClaw cuts the files of one workspace. It drops the middle of a long file."""
    cuts, left = {}, _OPENCLAW_TOTAL
    for name in OPENCLAW_FILES:
        text = texts.get(name, "").rstrip()
        own_limit = _OPENCLAW_USER_FILE if name == "USER.md" else _OPENCLAW_FILE
        if len(text) > (limit := min(own_limit, left)):
            start = int(limit * _OPENCLAW_START)
            lines = _line_at(text, start + 1), _line_at(text, len(text) - (limit - start))
            is_own = limit == own_limit
            cuts[name] = Cut(*lines, *(("openclaw_file", limit) if is_own else ("openclaw_total", _OPENCLAW_TOTAL)))
        left -= min(len(text), limit)
    return cuts


def _line_at(text: str, count: int) -> int:
    """Return the number of the line that has the last of the text's first `count` characters."""
    return text.count("\n", 0, max(count - 1, 0)) + 1
