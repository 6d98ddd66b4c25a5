"""Logs in the people whom an identity provider has verified, and keeps their roles in step with their groups.

An account is found only by its issuer and subject, since people can often choose their own name and e-mail address.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from memory.access import audit
from memory.access.accounts import own_caller
from memory.access.credentials import is_reserved_name
from memory.access.group_rules import GroupRule, roles_from
from memory.access.models import Grant, Identity, SetupLink, Token
from memory.access.roles import OUTSIDE, PASTVIEW, Caller, Permission, Role, Source
from memory.access.tokens import personal_tokens
from memory.access.users import add_account, find_user
from memory.core.errors import Conflict, Forbidden, InvalidInput
from memory.core.messages import Message
from memory.db.locks import LockSpace, lock_until_commit
from memory.text.encoding import printable

_LONGEST_SUBJECT = 255
_LONGEST_NAME = 140
_GROUPS_AUDITED = 50
_BY_GROUPS = replace(PASTVIEW, source=Source.CONSOLE)
_DISABLED = Message("Your account in Pastview is disabled.")
_NO_GROUP = Message(
    "The identity provider knows you, but none of your groups gives access to Pastview. "
    "Ask an owner which group you need."
)


@dataclass(frozen=True)
class Person:
    """Someone whom the identity provider has just verified."""

    issuer: str
    subject: str
    name: str
    groups: frozenset[str]


class NotAdmitted(Forbidden):
    """The provider verified the person, but they may not log in. The failure is already in the audit log."""


def is_subject(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _LONGEST_SUBJECT and value.isprintable()


def admit(
    person: Person, rules: Iterable[GroupRule], store_ids: Mapping[str, int | None], *, token_days: int, address: str
) -> User:
    """Return the person's user, with the roles that their groups give, and renew their personal tokens.

    Raises NotAdmitted if the user is disabled, or has neither a group in the rules nor a role that was given by hand.
    Roles that came from former groups are removed even then.
    """
    own_rules = [rule for rule in rules if rule.group in person.groups]
    with transaction.atomic():
        lock_until_commit(LockSpace.USERS)
        user = User.objects.filter(identity__issuer=person.issuer, identity__subject=person.subject).first()
        if user is None and own_rules:
            user = _create_user(person)
        if user and user.is_active:
            _set_group_roles(user, roles_from(own_rules, store_ids), _BY_GROUPS)
            if own_rules or user.grants.exists():
                _save_identity(user, person.issuer, person.subject, token_days)
                audit.note(audit.Action.LOGIN, own_caller(user), address=address, by_sso=True)
                return user
        reason = _DISABLED if user and not user.is_active else _NO_GROUP
        _audit_failure(person, user, reason, address)
    raise NotAdmitted(reason)


@transaction.atomic
def link_user(username: str, issuer: str, subject: str, *, token_days: int, by: Caller) -> None:
    """Let the person with this subject log in as an existing user. It removes their password and sessions."""
    by.require_whole_store(Permission.ADMINISTER)
    if not is_subject(subject):
        raise InvalidInput("A subject must be one line of up to {limit} characters.", limit=_LONGEST_SUBJECT)
    lock_until_commit(LockSpace.USERS)
    user = find_user(username)
    if other := User.objects.filter(identity__issuer=issuer, identity__subject=subject).exclude(id=user.id).first():
        raise Conflict(
            "This subject belongs to the user {name}. Delete or unlink that user first.", name=other.username
        )
    _save_identity(user, issuer, subject, token_days)
    _end_password_and_sessions(user)
    audit.note(audit.Action.USER_LINK, by, user=user.id, username=user.username, issuer=issuer, subject=subject)


@transaction.atomic
def unlink_user(username: str, *, by: Caller) -> None:
    """Unlink a user from the identity provider, end their sessions, and remove the roles that came from groups."""
    by.require_whole_store(Permission.ADMINISTER)
    lock_until_commit(LockSpace.USERS)
    user = find_user(username)
    if not Identity.objects.filter(user=user).delete()[0]:
        raise Conflict("{name} does not use single sign-on.", name=user.username)
    _end_password_and_sessions(user)
    audit.note(audit.Action.USER_UNLINK, by, user=user.id, username=user.username)
    _set_group_roles(user, {}, by)


def _create_user(person: Person) -> User:
    user = add_account(_unused_name(person.name), None)
    facts: dict[str, Any] = {"issuer": person.issuer, "subject": person.subject}
    audit.note(audit.Action.USER_CREATE, own_caller(user), user=user.id, username=user.username, **facts)
    return user


def _unused_name(wanted: str) -> str:
    """Return a username like `wanted` that no user, token or built-in actor has, so that history can't mix them up."""
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(wanted))[:_LONGEST_NAME].strip(".-") or "user"
    tokens = Token.objects.filter(user=None)
    return next(
        name
        for name in (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        if not (
            is_reserved_name(name) or User.objects.filter(username__iexact=name) or tokens.filter(name__iexact=name)
        )
    )


def _save_identity(user: User, issuer: str, subject: str, token_days: int) -> None:
    """Store the user's identity, and let their personal tokens work for `token_days` from now."""
    expiry = timezone.now() + timedelta(days=token_days)
    values = {"issuer": issuer, "subject": subject, "tokens_expire_at": expiry}
    Identity.objects.update_or_create(user=user, defaults=values)
    personal_tokens(user).update(expires_at=expiry)


def _end_password_and_sessions(user: User) -> None:
    # Each unusable password is random, and Django ends a session when its user's password changes.
    user.set_unusable_password()
    user.save(update_fields=["password"])


def _set_group_roles(user: User, roles: Mapping[int | None, Role], by: Caller) -> None:
    """Replace the user's roles that came from groups. A role that was given by hand stays, and takes precedence."""
    grants = {grant.store_id: grant for grant in user.grants.all()}
    for store_id in sorted(grants.keys() | roles.keys(), key=lambda store_id: store_id or audit.SERVER_CHAIN):
        grant, role = grants.get(store_id), roles.get(store_id)
        if grant and (not grant.from_groups or grant.role == role):
            continue
        former = grant.role if grant else None
        if grant:
            grant.delete()
        if role:
            Grant.objects.create(user=user, store_id=store_id, role=role, from_groups=True)
        if store_id is None and Role.OWNER in (role, former):
            # The provider can remove the last owner, and a link that was printed long ago must not work then.
            SetupLink.objects.all().delete()
        facts: dict[str, Any] = {"user": user.id, "username": user.username, "role": role, "former_role": former}
        audit.note(audit.Action.ROLE_SET, by, store_id or audit.SERVER_CHAIN, from_groups=True, **facts)


def _audit_failure(person: Person, user: User | None, reason: str, address: str) -> None:
    audit.record(
        audit.Action.LOGIN_FAILED,
        actor=OUTSIDE,
        source=Source.CONSOLE,
        address=address,
        by_sso=True,
        user=user.id if user else None,
        username=user.username if user else None,
        name=printable(person.name)[:_LONGEST_NAME],
        subject=person.subject,
        groups=[printable(group)[:_LONGEST_SUBJECT] for group in sorted(person.groups)[:_GROUPS_AUDITED]],
        reason=reason,
    )
