"""Reads the PASTVIEW_OIDC variables. A wrong one ends the program with a message that names it."""

import os
import re
from dataclasses import dataclass, field

from console import environment
from memory.access.group_rules import GroupRule
from memory.access.roles import Role

_PREFIX = "PASTVIEW_OIDC_"
_REQUIRED = ("ISSUER", "CLIENT_ID", "ROLES")
_OPTIONAL = ("CLIENT_SECRET", "SCOPES", "GROUPS_CLAIM", "LABEL", "SESSION_HOURS", "TOKEN_DAYS", "TIMEOUT")
VARIABLES = {_PREFIX + name for name in (*_REQUIRED, *_OPTIONAL)}
# Without TLS, anyone on the network could pose as the provider.
_ISSUER = r"(?!.*/\.well-known/)(https://[^\s/?#@]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^\s?#]*)?"
_RULE = re.compile(rf"(?P<group>.*\S)\s*=\s*(?P<role>{'|'.join(Role)}|none)(:(?P<store>\w[\w.-]*))?")


@dataclass(frozen=True)
class SsoConfig:
    issuer: str
    """The provider's address, with no final slash."""
    client_id: str
    client_secret: str = field(repr=False)
    scopes: tuple[str, ...]
    groups_claim: str
    rules: tuple[GroupRule, ...]
    label: str
    session_hours: int
    token_days: int
    timeout: int


def read_config() -> SsoConfig | None:
    """Return the settings of single sign-on, or None if no variable is set."""
    given = {name.removeprefix(_PREFIX): os.environ[name].strip() for name in os.environ if name.startswith(_PREFIX)}
    if not any(given.values()):
        return None
    if unknown := sorted({_PREFIX + name for name in given} - VARIABLES):
        known = ", ".join([*_REQUIRED, *_OPTIONAL])
        raise SystemExit(f"There is no variable {unknown[0]}. After {_PREFIX} can come: {known}.")
    if missing := [_PREFIX + name for name in _REQUIRED if not given.get(name)]:
        raise SystemExit(f"Single sign-on also needs {' and '.join(missing)}.")
    example = "https://login.example.com/realms/staff, with https and without /.well-known/openid-configuration"
    return SsoConfig(
        issuer=environment.matching("PASTVIEW_OIDC_ISSUER", _ISSUER, example).rstrip("/"),
        client_id=given["CLIENT_ID"],
        client_secret=given.get("CLIENT_SECRET", ""),
        scopes=tuple(dict.fromkeys(["openid", *(environment.words("PASTVIEW_OIDC_SCOPES") or ["profile", "email"])])),
        groups_claim=given.get("GROUPS_CLAIM") or "groups",
        rules=_rules(given["ROLES"]),
        label=given.get("LABEL", ""),
        session_hours=environment.number("PASTVIEW_OIDC_SESSION_HOURS", 12),
        token_days=environment.number("PASTVIEW_OIDC_TOKEN_DAYS", 30),
        timeout=environment.number("PASTVIEW_OIDC_TIMEOUT", 10),
    )


def _rules(text: str) -> tuple[GroupRule, ...]:
    # A group from an LDAP directory can have commas in its name.
    entries = [entry.strip() for entry in text.split(";" if ";" in text else ",") if entry.strip()]
    return tuple(map(_rule, entries or [text]))


def _rule(entry: str) -> GroupRule:
    match = _RULE.fullmatch(entry)
    # Two rules with no separator between them would otherwise pass for one with a strange group.
    if not match or re.search(rf"=({'|'.join(Role)}|none)(:\S+)?[\s,]", match["group"]):
        raise SystemExit(
            f"PASTVIEW_OIDC_ROLES has {entry!r}, which is not GROUP=ROLE or GROUP=ROLE:STORE. "
            f"Separate the rules with commas. The roles are {', '.join(Role)} and none."
        )
    return GroupRule(match["group"], None if match["role"] == "none" else Role(match["role"]), match["store"])
