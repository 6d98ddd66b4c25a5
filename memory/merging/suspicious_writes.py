"""Says why a write that adds a secret, hidden text or a planted instruction waits for review."""

import re
from collections.abc import Sequence

from memory.core.messages import Message
from memory.ledger.models import Ref
from memory.text.checks.suspicion import added_suspicion

_REASONS = {
    "secret": Message("Line {line} seems to add a secret, so a person reviews it."),
    "hidden_text": Message("Line {line} adds hidden text, so a person reviews it."),
    "instruction": Message("Line {line} seems to add a planted instruction, so a person reviews it."),
}
_NUMBER = re.compile(r"\d+")


def reviews_suspicious_writes(ref: Ref) -> bool:
    """Return whether writes to the ref are checked. A branch's are not, since its merge into main is reviewed."""
    return ref.store.review_suspicious_writes and not ref.branch


def why_suspicious(ref: Ref, earlier: Sequence[bytes | None], text: bytes | None) -> Message | None:
    """Return the reason to review `text` for what it adds to the earlier texts, or None. It never quotes the text."""
    if reviews_suspicious_writes(ref) and (suspicion := added_suspicion(earlier, text, ref.store.encodings)):
        return Message(_REASONS[suspicion.kind], line=suspicion.line)
    return None


def translatable_reason(stored: str) -> Message:
    """Return a proposed change's stored reason as a message, with the line number as a value if it has one."""
    number, template = _NUMBER.search(stored), _NUMBER.sub("{line}", stored)
    return Message(template, line=number[0]) if number and template in _REASONS.values() else Message(stored)
