"""Removes what the server has forgotten from the folder and from the state, and keeps the other local edits.

The server says only where a phrase stood in a text. The phrase itself is read from this machine's copy of that text.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pastview_client.command.sync import swaps
from pastview_client.command.sync.folder import Unusable, find_changes, read
from pastview_client.command.sync.journal import Journal, Snapshot
from pastview_client.command.sync.listing import digest
from pastview_client.command.sync.state import Edit, State, Swap, Tracked
from pastview_client.errors import Unavailable


@dataclass
class Forgotten:
    phrases: list[tuple[str, bytes, bytes]] = field(default_factory=list)
    """Each phrase as (the path at which it was found, its bytes, their replacement)."""
    texts: dict[str, bytes] = field(default_factory=dict)
    """The texts that were forgotten whole, by path."""

    @classmethod
    def of(cls, state: State, files: Sequence[Tracked], removals: Sequence[dict[str, Any]]) -> "Forgotten":
        """Read the phrases and texts that the server's `removals` point to from the bases of `files`."""
        forgotten, bases = cls(), dict[str, bytes]()
        for removal in removals:
            path = files[removal["index"]].path
            base = bases.get(path) or state.base(path) or b""
            found = [(path, base[start:end], bytes.fromhex(stand_in)) for start, end, stand_in in removal["spans"]]
            forgotten.phrases += [phrase for phrase in found if phrase[1]]
            # The spans of a later forgetting refer to the text as the earlier one left it.
            bases[path] = cls(found).redact(path, base)
            if not found:
                forgotten.texts[path] = state.base(path) or b""
        return forgotten

    def redact(self, path: str, text: bytes) -> bytes:
        for source, phrase, stand_in in self.phrases:
            # In another file, the same bytes mean the same only if both are UTF-8.
            if phrase and (source == path or (_is_utf8(phrase) and _is_utf8(text))):
                text = stand_in.join(re.split(re.escape(phrase), text, flags=re.IGNORECASE))
        return text

    def cleaned(self, path: str, text: bytes | None) -> bytes | None:
        """Return a file's text without what was forgotten, or None if nothing is left of it."""
        if text is None or (text and text in self.texts.values()):
            return None
        if path in self.texts and not (text := _new_lines(self.texts[path], text)).strip():
            return None
        return self.redact(path, text)


def forget(root: Path, state: State, forgotten: Forgotten) -> None:
    """Clean the files, and then the state. The caller commits. Until then it is safe to repeat."""
    if not (forgotten.phrases or forgotten.texts):
        return
    changes, replacements = find_changes(root, state), []
    vanished = [forgotten.texts[path] for path in changes.gone if path in forgotten.texts]
    for path in sorted({*state.files, *changes.edited}):
        try:
            text = read(root, path)
        except Unusable:
            continue
        # A file that was renamed and then edited looks like a new one.
        for old in vanished if state.file(path).sha256 is None else []:
            if text and _has_most_of(old, text):
                forgotten.texts[path] = old
        if (cleaned := forgotten.cleaned(path, text)) != text:
            replacements.append(Swap(swaps.new_id(), path, text, cleaned, None, None, pulled=False))
    swaps.carry_out(root, state, replacements)
    for swap in replacements:
        if state.rows(Swap) or forgotten.cleaned(swap.path, text := read(root, swap.path)) != text:
            raise Unavailable(f"{swap.path} has text that was forgotten, and can't be replaced now.", "unavailable")
    for file in list(state.files.values()):
        base = state.base(file.path)
        if (cleaned := None if file.path in forgotten.texts else forgotten.cleaned(file.path, base)) != base:
            file.outdated = True
            state.set_base(file, cleaned)
    for edit in state.rows(Edit):
        edit.base = None if edit.path in forgotten.texts else forgotten.cleaned(edit.path, edit.base)
        edit.text = forgotten.cleaned(edit.path, edit.text)
        (state.remove if edit.text is None else state.save)(edit)


def forget_in_journal(root: Path, journal: Journal) -> None:
    """Remove all texts from the journal, since this machine may not know the forgotten phrase. Call `forget` first.

    Only a snapshot that equals its file stays. The other edits are still in the files, and are sent without a session.
    """
    journal.withhold_content()
    journal.remove_snapshots([snapshot for snapshot in journal.snapshots() if not _equals_its_file(root, snapshot)])


def _equals_its_file(root: Path, snapshot: Snapshot) -> bool:
    try:
        return snapshot.after == digest(read(root, snapshot.path))
    except OSError:
        return False


def _has_most_of(old: bytes, new: bytes) -> bool:
    """Return whether the lines of `old` that occur in `new` make up more than half of its bytes."""
    lines = {line.strip() for line in old.splitlines()}
    return 2 * sum(len(line) for line in lines if line in new) > sum(map(len, lines))


def _new_lines(old: bytes, new: bytes) -> bytes:
    """Return the lines of `new` that neither contain nor resemble a line of `old`."""
    known = {line.strip() for line in old.splitlines()} - {b""}
    sentences = [line for line in known if len(line) > 10]
    kept = [
        line
        for line in new.splitlines(keepends=True)
        if line.strip() not in known
        and not any(sentence in line for sentence in sentences)
        and not get_close_matches(line.strip(), known, 1, 0.8)
    ]
    return b"".join(kept).lstrip(b"\r\n")


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
