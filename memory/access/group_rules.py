"""The rules that turn a person's groups at the identity provider into roles."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from memory.access.roles import Role

# A user has one role in a store. Of several that the groups give, the first in this list applies.
_PRECEDENCE = [Role.OWNER, Role.REVIEWER, Role.AGENT, Role.EVOLVER, Role.VIEWER, Role.RUNNER]


class GroupRule(NamedTuple):
    group: str
    role: Role | None
    """None lets the group's members log in, so that an owner can give them roles by hand."""
    store: str | None
    """None for every store."""


def roles_from(rules: Iterable[GroupRule], store_ids: Mapping[str, int | None]) -> dict[int | None, Role]:
    """Return the role that the rules give in each store, with None for every store. Unknown stores are left out."""
    roles: dict[int | None, Role] = {}
    for rule in rules:
        if rule.role and (rule.store is None or rule.store in store_ids):
            store_id = None if rule.store is None else store_ids[rule.store]
            roles[store_id] = min(rule.role, roles.get(store_id, rule.role), key=_PRECEDENCE.index)
    return roles
