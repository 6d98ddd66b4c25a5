"""What users and tokens have in common: the rules for their names, and how a secret is hashed."""

from memory.access.roles import IMPORTED, OUTSIDE, SYSTEM
from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.text.encoding import check_label, sha256


def check_actor_name(name: str) -> str:
    check_label(name, what=Message("The name"), limit=150)
    if not name.strip() or not name.isprintable():
        raise InvalidInput("The name must be one line of visible text.")
    if is_reserved_name(name):
        raise InvalidInput("The name {name!r} is reserved for changes that Pastview records by itself.", name=name)
    return name


def is_reserved_name(name: str) -> bool:
    return name.strip().casefold() in (OUTSIDE.name, IMPORTED.name, SYSTEM.name)


def secret_digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace"))
