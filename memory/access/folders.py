"""The folders that a token or a user's role may read and write, as they are asked for and as they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from memory.access.roles import Caller, Role
from memory.access.visibility import Visibility
from memory.core.errors import InvalidInput, LimitExceeded, for_field
from memory.text.paths import check_path

MOST_PREFIXES = 50
WHOLE_STORE = "/"
"""How people write the empty prefix in a list of folders."""
_CHANGING_ROLES = (Role.AGENT, Role.REVIEWER, Role.OWNER)


class _Row(Protocol):
    @property
    def read_prefixes(self) -> Sequence[str]: ...

    @property
    def write_prefixes(self) -> Sequence[str]: ...


@dataclass(frozen=True)
class Folders:
    """A restriction to folders. If either list has an entry, the lists apply. Otherwise `prefix` does."""

    prefix: str = ""
    """The one folder that may be both read and written, or "" for the whole store."""
    read_prefixes: tuple[str, ...] = ()
    write_prefixes: tuple[str, ...] = ()

    @classmethod
    def stored(cls, row: _Row, prefix: str = "") -> "Folders":
        """Return the restriction that a token, a role, a task or an experiment has stored."""
        return cls(prefix, tuple(row.read_prefixes), tuple(row.write_prefixes))

    @classmethod
    def of(cls, caller: Caller) -> "Folders":
        """Return the caller's restriction. If it needs the lists, `read_prefixes` includes the writable folders."""
        return cls.allowing(caller.visibility, caller.writable)

    @classmethod
    def allowing(cls, reading: Visibility, writing: Visibility) -> "Folders":
        """Return the restriction that allows exactly these paths, as a single prefix where that is enough."""
        readable, writable = reading.prefixes, writing.prefixes
        if not readable:
            raise ValueError("Empty lists would be read back as no restriction.")
        return cls(readable[0]) if readable == writable and len(readable) == 1 else cls("", readable, writable)

    @property
    def lists(self) -> dict[str, list[str]]:
        """The two lists, by the names that they have in tables, in the API and in audit entries."""
        return {"read_prefixes": list(self.read_prefixes), "write_prefixes": list(self.write_prefixes)}

    @property
    def has_lists(self) -> bool:
        return bool(self.read_prefixes or self.write_prefixes)

    @property
    def visibility(self) -> Visibility:
        return Visibility(*self.read_prefixes, *self.write_prefixes) if self.has_lists else Visibility(self.prefix)

    @property
    def writable(self) -> Visibility:
        return Visibility(*self.write_prefixes) if self.has_lists else Visibility(self.prefix)


def check_folders(role: Role, prefix: str, read: Sequence[str] | None, write: Sequence[str] | None) -> Folders:
    """Return the restriction that was asked for, or raise InvalidInput. A list that was not given is None."""
    if read is None and write is None:
        return Folders(prefix and _folder(prefix))
    if prefix:
        raise InvalidInput("Give either one prefix, or the folders to read and to write, but not both.", field="prefix")
    readable, writable = _checked_list("read_prefixes", read or ()), _checked_list("write_prefixes", write or ())
    if not (readable or writable):
        raise InvalidInput("Name at least one folder to read or to write. Use / for the whole store.")
    if writable == ("",):
        if readable not in ((), ("",)):
            raise InvalidInput(
                "Whoever may write the whole store may also read it, so reading can't be restricted to some folders.",
                field="read_prefixes",
            )
        return Folders()
    if writable and role not in _CHANGING_ROLES:
        raise InvalidInput(
            "The {role} role can't change memories, so give it only folders to read.", role=role, field="write_prefixes"
        )
    return Folders("", readable, writable)


def _checked_list(field: str, prefixes: Sequence[str]) -> tuple[str, ...]:
    with for_field(field):
        if len(prefixes) > MOST_PREFIXES:
            raise LimitExceeded("A list can have at most {limit} folders.", limit=MOST_PREFIXES)
        return Visibility(*("" if prefix in ("", WHOLE_STORE) else _folder(prefix) for prefix in prefixes)).prefixes


def _folder(prefix: str) -> str:
    # A prefix is always a whole folder, so that users/al does not match users/alice.
    return check_path(prefix.removesuffix("/")) + "/"
