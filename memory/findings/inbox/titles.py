"""The titles of the kinds of alert and finding, for the console and for notices."""

from memory.core.messages import Message
from memory.ledger.models import AlertKind, FindingKind

KIND_TITLES: dict[str, Message] = {
    AlertKind.MASS_DELETE: Message("Many memories were deleted"),
    AlertKind.TEXT_LOSS: Message("Most of a text was lost"),
    AlertKind.OVERWRITTEN: Message("A newer version was overwritten"),
    AlertKind.EDITED_WHILE_DELETED: Message("A deleted memory was edited"),
    AlertKind.RETURNED_WHILE_DELETED: Message("The file of a deleted memory came back"),
    AlertKind.PROTECTED_EDIT: Message("A protected file was changed on disk"),
    AlertKind.ROOT_MISSING: Message("The directory is missing"),
    AlertKind.CANARY_PAUSED: Message("A canary paused itself"),
    FindingKind.SECRET: Message("Secret"),
    FindingKind.HIDDEN_TEXT: Message("Hidden text"),
    FindingKind.INSTRUCTION: Message("Suspicious instruction"),
    FindingKind.UNTRUSTED_SOURCE: Message("Untrusted source"),
    FindingKind.RESURRECTED: Message("Removed line written again"),
    FindingKind.DUPLICATE: Message("Duplicate"),
    FindingKind.CONTRADICTION: Message("Contradiction"),
    FindingKind.OVER_LIMIT: Message("Too long to load"),
    FindingKind.BROKEN_LINK: Message("Broken link"),
}
