"""Gives a machine a personal token after a user approves it in the console, as in OAuth's device flow (RFC 8628)."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.accounts import count_attempt, own_caller
from memory.access.credentials import check_actor_name, secret_digest
from memory.access.models import LoginRequest
from memory.access.roles import OUTSIDE, Source
from memory.access.tokens import create_personal_token
from memory.core.errors import NotFound, Throttled
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.db.locks import LockSpace, lock_until_commit

LIFETIME = timedelta(minutes=10)
# Without vowels and digits, a code spells no word and has no characters that look alike.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
# The server's limit on open requests is this many times the limit for one address.
_SERVER_LIMIT_FACTOR = 50
_NOT_OPEN = Message("This code is wrong, has expired or has been used. Check it, or start the login again.")


class LoginState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"


@dataclass(frozen=True)
class LoginCodes:
    device_code: str
    """The secret with which the machine asks for the decision."""
    user_code: str
    """The short code that the person compares or types."""


@dataclass(frozen=True)
class LoginAnswer:
    state: LoginState
    token: str | None = None
    username: str | None = None


@transaction.atomic
def request_login(machine: str, *, address: str) -> LoginCodes:
    """Open a request for a personal token. Anyone may do so, so the number of open requests is limited."""
    check_actor_name(machine)
    lock_until_commit(LockSpace.USERS)
    remove_expired_requests()
    if (
        LoginRequest.objects.filter(address=address).count() >= LIMITS.pending_logins
        or LoginRequest.objects.count() >= LIMITS.pending_logins * _SERVER_LIMIT_FACTOR
    ):
        minutes = LIFETIME // timedelta(minutes=1)
        raise Throttled("Too many logins are waiting for approval. Try again in {minutes} minutes.", minutes=minutes)
    codes = LoginCodes(secrets.token_urlsafe(32), _unused_user_code())
    request = LoginRequest.objects.create(
        device_digest=secret_digest(codes.device_code),
        code_digest=_code_digest(codes.user_code),
        machine=machine,
        address=address,
        expires_at=timezone.now() + LIFETIME,
    )
    # The machine's name is left out, so that a stranger can't put words into the log.
    audit.record(audit.Action.TOKEN_REQUEST, actor=OUTSIDE, source=Source.API, login=request.id, address=address)
    return codes


def find_request(user_code: str, *, user: User, address: str) -> LoginRequest:
    """Return the undecided request that has this code. Wrong codes are throttled as wrong passwords are."""
    # A username has no line break, so this can't be the key under which a password's failures are counted.
    attempt = count_attempt(secret_digest(f"code\n{user.id}"), address)
    request = _undecided().filter(code_digest=_code_digest(user_code)).first()
    if request is None:
        raise NotFound(_NOT_OPEN)
    attempt.delete()
    return request


@transaction.atomic
def decide_request(request: LoginRequest, *, user: User, approve: bool) -> None:
    if not _undecided().filter(id=request.id).update(decider=user, approved=approve):
        raise NotFound(_NOT_OPEN)
    action = audit.Action.TOKEN_APPROVE if approve else audit.Action.TOKEN_DENY
    audit.note(action, own_caller(user), login=request.id, machine=request.machine, address=request.address)


@transaction.atomic
def collect_answer(device_code: str) -> LoginAnswer:
    """Return the state of a request, with a new token if it is approved. A decision is returned only once."""
    requests = LoginRequest.objects.filter(device_digest=secret_digest(device_code), expires_at__gt=timezone.now())
    if (request := requests.select_for_update().first()) is None:
        raise NotFound(_NOT_OPEN)
    if (user := request.decider) is None:
        return LoginAnswer(LoginState.PENDING)
    request.delete()
    if not (request.approved and user.is_active):
        return LoginAnswer(LoginState.DENIED)
    return LoginAnswer(LoginState.APPROVED, create_personal_token(user, request.machine), user.username)


def remove_expired_requests() -> None:
    LoginRequest.objects.filter(expires_at__lte=timezone.now()).delete()


def _undecided() -> QuerySet[LoginRequest]:
    return LoginRequest.objects.filter(decider=None, expires_at__gt=timezone.now())


def _unused_user_code() -> str:
    while True:
        code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(2))
        if not LoginRequest.objects.filter(code_digest=_code_digest(code)).exists():
            return code


def _code_digest(user_code: str) -> str:
    """Return the hash of a short code, ignoring case, spaces and hyphens."""
    return secret_digest("".join(filter(str.isalnum, user_code.upper())))
