"""Reads a person's name and groups from the claims that a provider sent."""

from collections.abc import Mapping
from typing import Any

from console.sso.config import SsoConfig
from memory.access.identities import Person
from memory.core.errors import Forbidden


def lacks_details(claims: Mapping[str, Any], config: SsoConfig) -> bool:
    """Return whether an ID token lacks the groups or the name, which the userinfo endpoint may have."""
    return _find(claims, config.groups_claim) is None or "preferred_username" not in claims


def person_from(claims: Mapping[str, Any], config: SsoConfig) -> Person:
    """Return the person whom the claims describe. A missing claim means no groups, as providers omit empty lists."""
    groups = _find(claims, config.groups_claim)
    if groups is None and _has_too_many_groups(claims, config.groups_claim):
        raise Forbidden(
            "You are in so many groups that the identity provider did not list them. "
            "Ask its administrator to send only the groups that Pastview uses."
        )
    names = (claims.get(claim) for claim in ("preferred_username", "email", "name", "sub"))
    return Person(
        issuer=config.issuer,
        subject=claims["sub"],
        name=next((name for name in names if name and isinstance(name, str)), ""),
        groups=frozenset(name for name in (groups if isinstance(groups, list) else [groups]) if isinstance(name, str)),
    )


def _find(claims: Any, path: str) -> Any:
    """Return the claim at a dotted path, or None. A name in the path may have dots of its own, as a URL does."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    inner = (_find(claims[name], path.removeprefix(f"{name}.")) for name in claims if path.startswith(f"{name}."))
    return next((value for value in inner if value is not None), None)


def _has_too_many_groups(claims: Mapping[str, Any], claim: str) -> bool:
    """Return whether the provider only points to the groups, as Microsoft Entra ID does when there are over 200."""
    return _find(claims.get("_claim_names"), claim) is not None or (claim == "groups" and "hasgroups" in claims)
