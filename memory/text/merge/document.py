"""Merges two writers' versions of one memory: its prose line by line, and its fields key by key."""

import re
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from memory.text.diff.edits import split_lines
from memory.text.format.comments import FIELDS_OPENER, Fences, past_line_end, read_json_comment
from memory.text.format.fields import count_problems
from memory.text.format.front_matter import read_front_matter
from memory.text.format.values import to_json
from memory.text.merge.additions import join_additions
from memory.text.merge.lines import Merge, Overlap, merge, newline_of, without_moved

Pieces = list[str | Overlap]
_ABSENT: Any = object()
# In an item of the client's LangGraph store, this field names the member of the value that is kept as the body.
_BODY_POINTER = "$body"
# A top-level key, with its indented lines, list items and comments.
_YAML_ENTRY = re.compile(r"(?m)^(?=[^\s#-])")


class FieldsComment(NamedTuple):
    """A parsed MEMORY_FIELDS comment and its position in a text, including the blank line before it."""

    start: int
    end: int
    fields: dict[str, Any]


class _Parts(NamedTuple):
    front_matter: str
    prose: str
    comment: str
    """The MEMORY_FIELDS comment, with the blank line before it."""
    fields: dict[str, Any]


def merge_documents(base: str, ours: str, theirs: str) -> Merge:
    """Merge two versions of a memory that both started from `base`: the prose by line, and the fields by key.

    Where both added lines at the same place, ours come first. MEMORY_FIELDS is placed at the end.
    """
    if _conflict_over_body(base, ours, theirs):
        return Merge(_numbered(_as_overlap(base, ours, theirs)))
    # If a side has malformed fields, the sides would not agree on which lines are fields.
    malformed = any(map(count_problems, (base, ours, theirs)))
    sides = [_Parts("", text, "", {}) if malformed else _parts(text) for text in (base, ours, theirs)]
    sections = [
        _merge_front_matter(*(side.front_matter for side in sides)),
        _merge_lines(*(side.prose for side in sides)),
        _merge_comments(*sides),
    ]
    pieces: Pieces = []
    for section in filter(any, sections):
        if pieces and isinstance(last := pieces[-1], str) and not last.endswith(("\n", "\r")):
            pieces.append(newline_of(ours, theirs))
        pieces += filter(None, section)
    result = Merge(_numbered(pieces))
    if not result.overlaps and count_problems(result.text) > max(count_problems(ours), count_problems(theirs)):
        return Merge(_numbered(_as_overlap(base, ours, theirs)))
    return result


def _conflict_over_body(*texts: str) -> bool:
    """Return whether one side made another member the body, while the other changed the body or that member."""
    if not any(_BODY_POINTER in text for text in texts):
        return False
    base, ours, theirs = map(_parts, texts)
    return any(
        _body_state(other, pointer) not in (_body_state(base, pointer), _body_state(one, pointer))
        for one, other in ((ours, theirs), (theirs, ours))
        if (pointer := one.fields.get(_BODY_POINTER)) != base.fields.get(_BODY_POINTER)
    )


def _body_state(side: _Parts, pointer: Any) -> tuple[Any, ...]:
    """Return a side's body, its own pointer, and its top-level field on the way to the member that `pointer` names."""
    name = str(pointer).partition("/")[0].replace("~1", "/").replace("~0", "~")
    field = side.fields.get("$" * name.startswith("$") + name, _ABSENT)
    return side.front_matter + side.prose, side.fields.get(_BODY_POINTER), field


def _parts(text: str) -> _Parts:
    parsed = read_front_matter(text)
    front = parsed.source if parsed.fields else ""
    rest = text[len(front) :]
    if comment := find_fields_comment(rest):
        return _Parts(
            front, rest[: comment.start] + rest[comment.end :], rest[comment.start : comment.end], comment.fields
        )
    return _Parts(front, rest, "", {})


def find_fields_comment(text: str) -> FieldsComment | None:
    """Return the text's MEMORY_FIELDS comment, or None unless it has exactly one and that one is well formed."""
    # Looking for the name is a hundred times quicker than the pattern, which is tried at every character.
    if "MEMORY_FIELDS" in text and (openers := list(FIELDS_OPENER.finditer(text))):
        with suppress(ValueError):
            [opener] = Fences(text).unquoted(openers)
            fields, end = read_json_comment(text, opener.end(), len(text))
            start = opener.start()
            start -= next((len(blank) for blank in ("\n", "\r\n") if text.endswith(f"\n{blank}", 0, start)), 0)
            return FieldsComment(start, past_line_end(text, end), fields)
    return None


def _merge_lines(base: str, ours: str, theirs: str) -> Pieces:
    newline = newline_of(base, ours, theirs)
    result = Merge([_join_if_both_added(piece, newline) for piece in merge(base, ours, theirs).pieces])
    # If one side removed a line and the other moved it, the merge would wrongly keep the line.
    if not result.overlaps and any(
        without_moved(one, base, other, result.text) != result.text for one, other in ((ours, theirs), (theirs, ours))
    ):
        return _as_overlap(base, ours, theirs)
    return result.pieces


def _join_if_both_added(piece: str | Overlap, newline: str) -> str | Overlap:
    if isinstance(piece, str) or piece.base:
        return piece
    # Only the end of a text can lack its line end.
    unended = not piece.theirs.endswith("\n")
    both = join_additions(piece.ours, piece.theirs + newline * unended)
    return both.removesuffix(newline) if unended else both


def _as_overlap(*sides: str) -> Pieces:
    """Return the three texts as one merge conflict, between the lines that all of them start and end with."""
    lines = [split_lines(side) for side in sides]
    start = _common_start(lines)
    end = _common_start([side[start:][::-1] for side in lines])
    base, ours, theirs = ("".join(side[start : len(side) - end]) for side in lines)
    return ["".join(lines[0][:start]), Overlap(0, base, ours, theirs), "".join(lines[0][len(lines[0]) - end :])]


def _common_start(sides: list[list[str]]) -> int:
    return sum(1 for _ in takewhile(lambda lines: len(set(lines)) == 1, zip(*sides, strict=False)))


def _numbered(pieces: Pieces) -> Pieces:
    numbered: Pieces = []
    line = 1
    for piece in (piece for piece in pieces if piece):
        numbered.append(piece if isinstance(piece, str) else piece._replace(line=line))
        line += (piece if isinstance(piece, str) else piece.ours).count("\n")
    return numbered


def _same(one: Any, other: Any) -> bool:
    """Return whether two JSON values are equal. Unlike `==`, it tells true from 1, and 2.10 from 2.1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return repr(one) == repr(other)


def _contains(items: list[Any], item: Any) -> bool:
    return item in items and any(_same(other, item) for other in items)


def _merge_json(base: Any, ours: Any, theirs: Any) -> tuple[Any, Any, Any]:
    """Merge JSON values, and return (base, ours, theirs) with every change that does not conflict applied to all.

    The returned ours and theirs are equal if there is no conflict.
    """
    if _same(ours, base) or _same(ours, theirs):
        return theirs, theirs, theirs
    if _same(theirs, base):
        return ours, ours, ours
    if isinstance(ours, dict) and isinstance(theirs, dict) and (base is _ABSENT or isinstance(base, dict)):
        known = {} if base is _ABSENT else base
        merged = {
            key: _merge_json(*(side.get(key, _ABSENT) for side in (known, ours, theirs))) for key in ours | theirs
        }
        first, second, third = (
            {key: v[side] for key, v in merged.items() if v[side] is not _ABSENT} for side in range(3)
        )
        return first, second, third
    start = [] if base is _ABSENT else base
    if isinstance(start, list) and all(
        isinstance(side, list) and _same(side[: len(start)], start) for side in (ours, theirs)
    ):
        added = ours[len(start) :]
        both = ours + [item for item in theirs[len(start) :] if not _contains(added, item)]
        return both, both, both
    return base, ours, theirs


def _merge_comments(base: _Parts, ours: _Parts, theirs: _Parts) -> Pieces:
    if base.comment == ours.comment or theirs.comment in (base.comment, ours.comment):
        return [theirs.comment if base.comment == ours.comment else ours.comment]
    sides = _merge_json(base.fields, ours.fields, theirs.fields)
    if not _same(sides[1], sides[2]):
        return _as_overlap(*(_render_comment(fields, like=ours.comment or theirs.comment) for fields in sides))
    by_line = merge(base.comment, ours.comment, theirs.comment)
    if not by_line.overlaps and _same(_parts(by_line.text).fields, sides[1]):
        return [by_line.text]
    return [_render_comment(sides[1], like=ours.comment or theirs.comment)]


def _render_comment(fields: dict[str, Any], *, like: str) -> str:
    indent = 2 if re.search(r"\{[ \t]*[\r\n]", like) else None
    source = to_json(fields, indent=indent).encode(errors="backslashreplace").decode()
    return (
        like[: like.index("{")]
        + source.replace("-->", "--\\u003e").replace("\n", newline_of(like))
        + like[like.rindex("}") + 1 :]
    )


def _front_fields(front_matter: str) -> dict[Any, Any]:
    parsed = read_front_matter(front_matter)
    return parsed.fields if parsed.source == front_matter and not parsed.problems else {}


def _merge_front_matter(base: str, ours: str, theirs: str) -> Pieces:
    """Merge front matter by top-level key, keeping each key's comments and quoting. Check the result by parsing it."""
    if base == ours or theirs in (base, ours):
        return [theirs if base == ours else ours]
    if not all(len(split_lines(side)) > 2 for side in (base, ours, theirs) if side):
        return _as_overlap(base, ours, theirs)
    opener, *_, closer = split_lines(ours or theirs)
    entries = _merge_json(*map(_entries, (base, ours, theirs)))
    pieces: Pieces = [opener]
    for key in entries[1] | entries[2]:
        pieces += _merge_lines(*(side.get(key, "") for side in entries))
    result = Merge([*pieces, closer])
    _, expected, other_expected = _merge_json(*map(_front_fields, (base, ours, theirs)))
    if result.overlaps or (_same(expected, other_expected) and _same(_front_fields(result.text), expected)):
        return result.pieces
    return _as_overlap(*(opener + "".join(side.values()) + closer for side in entries))


def _entries(front_matter: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for entry in filter(None, _YAML_ENTRY.split("".join(split_lines(front_matter)[1:-1]))):
        key = entry.partition(":")[0] if _YAML_ENTRY.match(entry) else ""
        entries[key] = entries.get(key, "") + entry
    return entries
