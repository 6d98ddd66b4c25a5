"""Makes and applies patches in the text format of diff-match-patch.

Only the library's format is used. Its `patch_apply` is fuzzy, and reports success on a text that the patch was not
made for. Its `patch_make` is slow on long texts with many changes.
"""

from itertools import accumulate

from diff_match_patch import diff_match_patch, patch_obj

from memory.core.errors import Damaged
from memory.text.diff.edits import ALIGNMENT_BUDGET, Edit, changed_part, find_character_edits, find_edits, join_close

CONTEXT = 4
# Below this many equal characters, a new hunk's header costs more than repeating them.
SHORTEST_GAP = 16
_library = diff_match_patch()


def make_patch(source: str, target: str) -> str:
    hunks = []
    for edit in join_close(_character_edits(source, target), SHORTEST_GAP):
        before = source[max(0, edit.old_start - CONTEXT) : edit.old_start]
        removed = source[edit.old_start : edit.old_end]
        added = target[edit.new_start : edit.new_end]
        after = source[edit.old_end : edit.old_end + CONTEXT]
        parts = [
            (_library.DIFF_EQUAL, before),
            (_library.DIFF_DELETE, removed),
            (_library.DIFF_INSERT, added),
            (_library.DIFF_EQUAL, after),
        ]
        hunk = patch_obj()
        hunk.diffs = [part for part in parts if part[1]]
        # Offsets refer to the text after the earlier hunks have been applied.
        hunk.start1 = hunk.start2 = edit.new_start - len(before)
        hunk.length1 = len(before) + len(removed) + len(after)
        hunk.length2 = len(before) + len(added) + len(after)
        hunks.append(hunk)
    return str(_library.patch_toText(hunks))


def _character_edits(source: str, target: str) -> list[Edit]:
    """Return the edits between two texts by character. For speed, it aligns lines first, then the changed ones."""
    offset, source_lines, target_lines = changed_part(source, target)
    source_offsets = list(accumulate(map(len, source_lines), initial=offset))
    target_offsets = list(accumulate(map(len, target_lines), initial=offset))
    line_edits = find_edits(source_lines, target_lines)
    edits = []
    for lines in line_edits:
        left, right = source_offsets[lines.old_start], target_offsets[lines.new_start]
        old, new = source[left : source_offsets[lines.old_end]], target[right : target_offsets[lines.new_end]]
        within = find_character_edits(old, new, ALIGNMENT_BUDGET // len(line_edits), SHORTEST_GAP)
        edits += [edit.shifted(left, right) for edit in within]
    return edits


def apply_patch(source: str, patch: str) -> str:
    """Return `source` with the patch applied. Raises Damaged unless every hunk matches exactly at its offset."""
    try:
        hunks = _library.patch_fromText(patch)
    except ValueError as error:
        raise Damaged("A reverse diff is not valid patch text.") from error
    # The result so far is in `pieces`, and the rest of it is source[copied:].
    pieces: list[str] = []
    written = copied = 0
    for hunk in hunks:
        old, new = _library.diff_text1(hunk.diffs), _library.diff_text2(hunk.diffs)
        if (len(old), len(new)) != (hunk.length1, hunk.length2):
            raise Damaged("A reverse diff does not have the length that its header gives.")
        lacking = max(0, hunk.start2 + len(old) - written)
        if hunk.start2 < 0 or copied + lacking > len(source):
            raise Damaged("A reverse diff reaches outside the text.")
        pieces.append(source[copied : copied + lacking])
        written, copied = written + lacking, copied + lacking
        # A hunk's context can reach back into what an earlier hunk wrote.
        end = _pop_end(pieces, written - hunk.start2)
        if not end.startswith(old):
            raise Damaged("A reverse diff does not fit the text.")
        pieces.append(new + end[len(old) :])
        written += len(new) - len(old)
    return "".join([*pieces, source[copied:]])


def _pop_end(pieces: list[str], length: int) -> str:
    """Remove the last `length` characters from the list of strings, and return them."""
    taken = []
    while length > 0:
        piece = pieces.pop()
        if len(piece) > length:
            pieces.append(piece[:-length])
        taken.append(piece[-length:])
        length -= len(piece)
    return "".join(reversed(taken))
