"""Registers the checks for secrets, hidden text and planted instructions."""

from collections.abc import Iterator, Sequence

from memory.core.messages import Message
from memory.findings.changes import Change
from memory.findings.registry import Check, Hit, Reads, register
from memory.ledger.models import Alert, FindingKind, Store
from memory.text.checks.hidden_text import find_hidden_text
from memory.text.checks.instructions.matching import find_instructions
from memory.text.checks.secrets.spans import secret_spans

_DETAILS = {
    "key": Message("This line has a key or a token. Revoke it, then forget it: an edit would leave it in history."),
    "password": Message("This line has a password. Change it, then forget it: an edit would leave it in history."),
    "private_key": Message("This is a private key. Replace it, then forget it: an edit would leave it in history."),
    "tag_characters": Message("This line has Unicode tag characters, which a model reads and a person doesn't see."),
    "direction_override": Message("This line has direction controls, which can show text in another order."),
    "invisible_characters": Message("This line has invisible characters, which can carry or disguise a message."),
    "hidden_html": Message("This line has markup that hides text from a person. A model still reads the text."),
    "comment": Message("This line has a comment that the rendered memory doesn't show. A model still reads it."),
    "drop_rules": Message("This line seems to tell the agent to drop its rules."),
    "conceal": Message("This line seems to tell the agent to hide something from the user."),
    "send_out": Message("This line seems to tell the agent to send data out."),
}


class _DescribedByRule(Check):
    def describe(self, finding: Alert) -> str:
        return _DETAILS[finding.rule]


@register
class Secrets(_DescribedByRule):
    name = "secret"
    kinds = (FindingKind.SECRET,)
    reads = Reads.HISTORY

    def find(self, store: Store, changes: Sequence[Change]) -> Iterator[Hit]:
        for change in changes:
            text, line, line_start, position = change.text, 1, 0, 0
            for start, end, rule in secret_spans(text):
                line += text.count("\n", position, start)
                line_start, position = max(line_start, text.rfind("\n", position, start) + 1), start
                secret = text[start:end].replace("\r", "")
                # A private key can be replaced without a change to its first line.
                added = next((n for n in range(line, line + secret.count("\n") + 1) if n in change.added), None)
                if added is not None:
                    first = start - line_start if added == line else 0
                    span = first, min(end - line_start, len(change.lines[added - 1]))
                    yield Hit(change, FindingKind.SECRET, added, rule, span, key=secret)


@register
class HiddenText(_DescribedByRule):
    name = "hidden_text"
    kinds = (FindingKind.HIDDEN_TEXT,)

    def find(self, store: Store, changes: Sequence[Change]) -> Iterator[Hit]:
        for change in changes:
            for flag in find_hidden_text(change.text):
                yield Hit(change, FindingKind.HIDDEN_TEXT, flag.line, flag.rule)


@register
class Instructions(_DescribedByRule):
    name = "instruction"
    kinds = (FindingKind.INSTRUCTION,)

    def find(self, store: Store, changes: Sequence[Change]) -> Iterator[Hit]:
        for change in changes:
            for flag in find_instructions(change.text):
                yield Hit(change, FindingKind.INSTRUCTION, flag.line, flag.rule)
