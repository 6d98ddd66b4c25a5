"""Signs in console users, creates the first owner, and finds a user's role in a store."""

import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from memory.access import audit
from memory.access.credentials import secret_digest
from memory.access.folders import Folders
from memory.access.models import FailedLogin, Grant, SetupLink
from memory.access.roles import OUTSIDE, Actor, ActorKind, Caller, Role, Source
from memory.access.users import add_account, owner_exists, replace_password, uses_sso
from memory.core.errors import Forbidden, InvalidInput, Throttled, Unauthenticated
from memory.core.limits import LIMITS
from memory.db.locks import LockSpace, lock_until_commit
from memory.text.encoding import printable

THROTTLE_MINUTES = 15
# An address may fail this many times as often as one account, since many people can share an address.
_ACCOUNTS_PER_ADDRESS = 5


def new_setup_secret() -> str | None:
    """Create a setup link, with which the first owner signs up, and return its secret. None if there is an owner."""
    if owner_exists():
        return None
    secret = secrets.token_urlsafe(24)
    SetupLink.objects.create(digest=secret_digest(secret))
    return secret


def require_setup_secret(secret: str) -> None:
    if owner_exists() or not SetupLink.objects.filter(digest=secret_digest(secret)).exists():
        raise Forbidden("This setup link is not valid, or it has been used.")


@transaction.atomic
def create_first_owner(secret: str, *, username: str, password: str) -> User:
    lock_until_commit(LockSpace.USERS)
    require_setup_secret(secret)
    SetupLink.objects.all().delete()
    user = add_account(username, password)
    Grant.objects.create(user=user, role=Role.OWNER)
    audit.note(audit.Action.USER_CREATE, own_caller(user), user=user.id, username=user.username, role=Role.OWNER)
    return user


def check_login(username: str, password: str, *, address: str) -> User:
    """Return the user with this name and password, and audit the login. Raises if it is wrong or throttled."""
    user = _check_password(username, password, address)
    audit.note(audit.Action.LOGIN, own_caller(user), address=address)
    return user


@transaction.atomic
def vouched_user(username: str, *, address: str) -> User:
    """Return the user whom a trusted proxy has signed in. A new name gets an account with no password and no role."""
    lock_until_commit(LockSpace.USERS)
    user = User.objects.filter(username__iexact=User.normalize_username(printable(username))).first()
    if user is None:
        user = add_account(username, None)
        audit.note(audit.Action.USER_CREATE, own_caller(user), user=user.id, username=user.username, by_proxy=True)
    elif uses_sso(user):
        # The provider's user may have chosen this name, and would then share the account of the proxy's user.
        raise Forbidden(
            "The user {name} can log in only with single sign-on, not through the proxy.", name=user.username
        )
    audit.note(audit.Action.LOGIN, own_caller(user), address=address, by_proxy=True)
    return user


def note_logout(user: User) -> None:
    audit.note(audit.Action.LOGOUT, own_caller(user))


def change_password(user: User, old: str, new: str, *, address: str) -> None:
    try:
        _check_password(user.username, old, address)
    except Unauthenticated:
        raise InvalidInput("The current password is wrong.", field="old") from None
    with transaction.atomic():
        replace_password(user, new, by=own_caller(user))


def count_attempt(account: str, address: str) -> FailedLogin:
    """Record a guess at a secret as failed, or raise Throttled. Delete the returned row if the guess was right."""
    FailedLogin.objects.filter(at__lt=timezone.now() - timedelta(minutes=THROTTLE_MINUTES)).delete()
    # Count the attempt as failed before checking it, so that parallel guesses can't exceed the limit.
    attempt = FailedLogin.objects.create(account=account, address=address)
    if (
        FailedLogin.objects.filter(account=account).count() > LIMITS.failed_logins
        or FailedLogin.objects.filter(address=address).count() > LIMITS.failed_logins * _ACCOUNTS_PER_ADDRESS
    ):
        attempt.delete()
        raise Throttled("Too many failed logins. Try again in {minutes} minutes.", minutes=THROTTLE_MINUTES)
    return attempt


def _check_password(username: str, password: str, address: str) -> User:
    account = secret_digest(username.casefold())
    count_attempt(account, address)
    user = authenticate(username=username, password=password)
    if not isinstance(user, User):
        known = User.objects.filter(username=username).values_list("id", flat=True).first()
        # Do not log an unknown name, which may be a password that was typed into the wrong box.
        facts: dict[str, Any] = {"address": address, "user": known, "username": known and username}
        audit.record(audit.Action.LOGIN_FAILED, actor=OUTSIDE, source=Source.CONSOLE, **facts)
        raise Unauthenticated("The name or the password is wrong.")
    FailedLogin.objects.filter(account=account).delete()
    return user


def granted_store_ids(user: User) -> set[int | None]:
    """Return the ids of the stores in which the user has a role. None in the set means all stores."""
    return set(user.grants.values_list("store_id", flat=True))


def user_caller(user: User, store_id: int | None) -> Caller:
    """Return the user's `Caller`, with their role in the store, or else their role for all stores.

    An owner of the server is an owner of every store.
    """
    return caller_from_grants(user, list(user.grants.filter(Q(store_id=store_id) | Q(store_id=None))), store_id)


def caller_from_grants(user: User, own: list[Grant], store_id: int | None) -> Caller:
    """Return what `user_caller` does, given the user's grants. It needs no query, so it suits a list of stores."""
    grants = {grant.store_id: grant for grant in own}
    everywhere = grants.get(None)
    grant = everywhere if everywhere and everywhere.role == Role.OWNER else grants.get(store_id, everywhere)
    if grant is None:
        raise Forbidden("You have no role in this store.") if store_id else Forbidden("You do not own this server.")
    folders = Folders.stored(grant)
    return Caller(user_actor(user), Source.CONSOLE, Role(grant.role), folders.visibility, write_limit=folders.writable)


def owns_server(user: User) -> bool:
    return user.grants.filter(store_id=None, role=Role.OWNER).exists()


def own_caller(user: User) -> Caller:
    """Return the caller with which a user acts on their own account, as in logging in or changing the password."""
    return Caller(user_actor(user), Source.CONSOLE, Role.VIEWER)


def user_actor(user: User) -> Actor:
    return Actor(ActorKind.USER, user.username, user.id)
