"""Console users: the first owner, logging in, and their roles."""

import secrets
from datetime import timedelta

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from memory.access import audit
from memory.access.advisory import LockSpace, lock_until_commit
from memory.access.models import FailedLogin, Grant, SetupLink
from memory.access.roles import OUTSIDE, Actor, ActorKind, Caller, Role, Source
from memory.access.tokens import check_actor_name, secret_digest
from memory.errors import Forbidden, Throttled, Unauthenticated
from memory.limits import LIMITS

THROTTLE_MINUTES = 15
# One address may serve many people.
_ACCOUNTS_PER_ADDRESS = 5


def owner_exists() -> bool:
    return Grant.objects.filter(role=Role.OWNER, store_id=None, user__is_active=True).exists()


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
    lock_until_commit(LockSpace.FIRST_OWNER)
    require_setup_secret(secret)
    SetupLink.objects.all().delete()
    user = User.objects.create_user(check_actor_name(username), password=password)
    Grant.objects.create(user=user, role=Role.OWNER)
    audit.record(audit.Action.USER_CREATE, actor=_actor(user), source=Source.CONSOLE, role=Role.OWNER)
    return user


def check_login(username: str, password: str, *, address: str) -> User:
    account = secret_digest(username.casefold())
    FailedLogin.objects.filter(at__lt=timezone.now() - timedelta(minutes=THROTTLE_MINUTES)).delete()
    # Counted as failed beforehand, so that parallel guesses can't slip under the limit.
    attempt = FailedLogin.objects.create(account=account, address=address)
    if (
        FailedLogin.objects.filter(account=account).count() > LIMITS.failed_logins
        or FailedLogin.objects.filter(address=address).count() > LIMITS.failed_logins * _ACCOUNTS_PER_ADDRESS
    ):
        attempt.delete()
        raise Throttled(
            "Too many failed logins. Try again in {throttle_minutes} minutes.", throttle_minutes=THROTTLE_MINUTES
        )
    user = authenticate(username=username, password=password)
    if not isinstance(user, User):
        known = User.objects.filter(username=username).values_list("id", flat=True).first()
        audit.record(audit.Action.LOGIN_FAILED, actor=OUTSIDE, source=Source.CONSOLE, address=address, user=known)
        raise Unauthenticated("The name or the password is wrong.")
    FailedLogin.objects.filter(account=account).delete()
    audit.record(audit.Action.LOGIN, actor=_actor(user), source=Source.CONSOLE, address=address)
    return user


def granted_store_ids(user: User) -> set[int | None]:
    """None among them stands for every store."""
    return set(user.grants.values_list("store_id", flat=True))


def user_caller(user: User, store_id: int) -> Caller:
    grants = user.grants.filter(Q(store_id=store_id) | Q(store_id=None))
    grant = grants.order_by(F("store_id").asc(nulls_last=True)).first()
    if grant is None:
        raise Forbidden("You have no role in this store.")
    return Caller(_actor(user), Source.CONSOLE, Role(grant.role))


def _actor(user: User) -> Actor:
    return Actor(ActorKind.USER, user.username, user.id)
