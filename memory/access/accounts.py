"""Console users: the first owner, logging in, and their roles."""

import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from memory.access import audit
from memory.access.models import FailedLogin, Grant, SetupLink
from memory.access.roles import OUTSIDE, Actor, ActorKind, Caller, Role, Source
from memory.access.tokens import secret_digest
from memory.access.users import add_account, owner_exists, replace_password
from memory.core.errors import Forbidden, InvalidInput, Throttled, Unauthenticated
from memory.core.limits import LIMITS
from memory.db.locks import LockSpace, lock_until_commit
from memory.text.encoding import printable

THROTTLE_MINUTES = 15
# One address may serve many people.
_ACCOUNTS_PER_ADDRESS = 5


def new_setup_secret() -> str | None:
    """The secret of a link that creates the first owner; None once there is one."""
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
    user = _authenticated(username, password, address)
    audit.note(audit.Action.LOGIN, own_caller(user), address=address)
    return user


@transaction.atomic
def vouched_user(username: str, *, address: str) -> User:
    """For someone whom a trusted proxy has signed in. A new name gets an account with no password and no role."""
    lock_until_commit(LockSpace.USERS)
    user = User.objects.filter(username__iexact=User.normalize_username(printable(username))).first()
    if user is None:
        user = add_account(username, None)
        audit.note(audit.Action.USER_CREATE, own_caller(user), user=user.id, username=user.username, by_proxy=True)
    audit.note(audit.Action.LOGIN, own_caller(user), address=address, by_proxy=True)
    return user


def note_logout(user: User) -> None:
    audit.note(audit.Action.LOGOUT, own_caller(user))


def change_password(user: User, old: str, new: str, *, address: str) -> None:
    try:
        _authenticated(user.username, old, address)
    except Unauthenticated:
        raise InvalidInput("The current password is wrong.", field="old") from None
    with transaction.atomic():
        replace_password(user, new, by=own_caller(user))


def _authenticated(username: str, password: str, address: str) -> User:
    account = secret_digest(username.casefold())
    FailedLogin.objects.filter(at__lt=timezone.now() - timedelta(minutes=THROTTLE_MINUTES)).delete()
    # Counted as failed beforehand, so that parallel guesses can't slip under the limit.
    attempt = FailedLogin.objects.create(account=account, address=address)
    if (
        FailedLogin.objects.filter(account=account).count() > LIMITS.failed_logins
        or FailedLogin.objects.filter(address=address).count() > LIMITS.failed_logins * _ACCOUNTS_PER_ADDRESS
    ):
        attempt.delete()
        raise Throttled("Too many failed logins. Try again in {minutes} minutes.", minutes=THROTTLE_MINUTES)
    user = authenticate(username=username, password=password)
    if not isinstance(user, User):
        known = User.objects.filter(username=username).values_list("id", flat=True).first()
        # A name that is no account's may be a password in the wrong box.
        facts: dict[str, Any] = {"address": address, "user": known, "username": known and username}
        audit.record(audit.Action.LOGIN_FAILED, actor=OUTSIDE, source=Source.CONSOLE, **facts)
        raise Unauthenticated("The name or the password is wrong.")
    FailedLogin.objects.filter(account=account).delete()
    return user


def granted_store_ids(user: User) -> set[int | None]:
    """None among them stands for every store."""
    return set(user.grants.values_list("store_id", flat=True))


def user_caller(user: User, store_id: int | None) -> Caller:
    """A role in the store counts before one in all stores, but whoever owns the server owns each store."""
    roles = dict(user.grants.filter(Q(store_id=store_id) | Q(store_id=None)).values_list("store_id", "role"))
    role = Role.OWNER if roles.get(None) == Role.OWNER else roles.get(store_id) or roles.get(None)
    if role is None:
        raise Forbidden("You have no role in this store.") if store_id else Forbidden("You do not own this server.")
    return Caller(user_actor(user), Source.CONSOLE, Role(role))


def owns_server(user: User) -> bool:
    return user.grants.filter(store_id=None, role=Role.OWNER).exists()


def own_caller(user: User) -> Caller:
    """For what users do to their own account."""
    return Caller(user_actor(user), Source.CONSOLE, Role.VIEWER)


def user_actor(user: User) -> Actor:
    return Actor(ActorKind.USER, user.username, user.id)
