"""Says why a write that adds a secret, hidden text or a planted instruction waits for review."""

import re
from collections.abc import Sequence
from functools import reduce

from memory.core.messages import Message
from memory.ledger.models import Ref
from memory.text.checks.suspicion import added_suspicions

_REASONS = {
    "secret": Message("Line {line} seems to add a secret, so a person reviews it."),
    "hidden_text": Message("Line {line} adds hidden text, so a person reviews it."),
    "instruction": Message("Line {line} seems to add a planted instruction, so a person reviews it."),
}
# A secret is always named first.
_FURTHER_REASONS = {
    "hidden_text": Message("Line {line} also adds hidden text."),
    "instruction": Message("Line {line} also seems to add a planted instruction."),
}
_SENTENCE_BREAK = re.compile(r"(?<=\.) ")
_NUMBER = re.compile(r"\d+")


def reviews_suspicious_writes(ref: Ref) -> bool:
    """Return whether writes to the ref are checked. A branch's are not, since its merge into main is reviewed."""
    return ref.store.review_suspicious_writes and not ref.branch


def why_suspicious(ref: Ref, earlier: Sequence[bytes | None], text: bytes | None) -> Message | None:
    """Return the reason to review `text` for what it adds to the earlier texts, or None. It never quotes the text."""
    if not reviews_suspicious_writes(ref) or not (suspicions := added_suspicions(earlier, text, ref.store.encodings)):
        return None
    first, *others = suspicions
    further = [Message(_FURTHER_REASONS[other.kind], line=other.line) for other in others]
    return _joined([Message(_REASONS[first.kind], line=first.line), *further])


def translatable_reason(stored: str) -> Message:
    """Return a proposed change's stored reason as a message, with its line numbers as values if it has any."""
    templates, sentences = {*_REASONS.values(), *_FURTHER_REASONS.values()}, []
    for sentence in _SENTENCE_BREAK.split(stored):
        number, template = _NUMBER.search(sentence), _NUMBER.sub("{line}", sentence)
        if not number or template not in templates:
            return Message(stored)
        sentences.append(Message(template, line=number[0]))
    return _joined(sentences)


def _joined(sentences: list[Message]) -> Message:
    return reduce(lambda first, second: Message("{first} {second}", first=first, second=second), sentences)
