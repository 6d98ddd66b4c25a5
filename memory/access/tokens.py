"""Creates, checks and revokes API tokens. Only their SHA-256 is stored: 256 random bits need no slow hash."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.access import audit, queries
from memory.access.accounts import granted_store_ids, own_caller, user_actor, user_caller
from memory.access.credentials import check_actor_name, secret_digest
from memory.access.folders import Folders, check_folders
from memory.access.models import Grant, Identity, Token
from memory.access.roles import Actor, ActorKind, Caller, Permission, Role, Source
from memory.access.users import uses_sso
from memory.core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated

MOST_DAYS = 36_500
_LAST_USE_PRECISION = timedelta(minutes=1)


@transaction.atomic
def create_token(
    name: str,
    *,
    role: Role,
    by: Caller,
    store_id: int | None = None,
    branch_id: int | None = None,
    prefix: str = "",
    read_prefixes: Sequence[str] | None = None,
    write_prefixes: Sequence[str] | None = None,
    expires_at: datetime | None = None,
) -> str:
    """Create a token and return its secret, which is not stored. `by` is a caller in that store, or in the server."""
    by.require_whole_store(Permission.ADMINISTER)
    folders = check_folders(role, prefix, read_prefixes, write_prefixes)
    secret = _new_secret()
    token = Token.objects.create(
        name=check_actor_name(name),
        digest=secret_digest(secret),
        role=role,
        store_id=store_id,
        branch_id=branch_id,
        prefix=folders.prefix,
        **folders.lists,
        expires_at=expires_at,
    )
    _audit(audit.Action.TOKEN_CREATE, token, by)
    return secret


@transaction.atomic
def create_personal_token(user: User, machine: str) -> str:
    """Create a token that acts as the user, and return its secret. The user must have approved the machine's login."""
    secret = _new_secret()
    expiry = Identity.objects.filter(user=user).values_list("tokens_expire_at", flat=True).first()
    token = Token.objects.create(
        name=check_actor_name(machine), digest=secret_digest(secret), role="", user=user, expires_at=expiry
    )
    _audit(audit.Action.TOKEN_CREATE, token, replace(own_caller(user), source=Source.API))
    return secret


def _new_secret() -> str:
    return f"pv_{secrets.token_urlsafe(32)}"


def expiry_after(days: int | None) -> datetime | None:
    if days is not None and not 0 < days <= MOST_DAYS:
        raise InvalidInput("A token must last between 1 and {limit:,} days.", limit=MOST_DAYS, field="days")
    return None if days is None else timezone.now() + timedelta(days=days)


def list_tokens(*, by: Caller, store_id: int | None = None) -> QuerySet[Token]:
    """Return the tokens that are not revoked: all of them, or only those made for the store `store_id`."""
    by.require_whole_store(Permission.ADMINISTER)
    tokens = Token.objects.filter(revoked_at=None).prefetch_related("user").order_by("id")
    return tokens if store_id is None else tokens.filter(store_id=store_id)


@transaction.atomic
def revoke_token(token_id: int, *, by: Caller, store_id: int | None = None) -> Token:
    return _revoke(list_tokens(by=by, store_id=store_id), token_id, by)


def personal_tokens(user: User) -> QuerySet[Token]:
    return user.tokens.filter(revoked_at=None).order_by("id")


@transaction.atomic
def revoke_personal_token(user: User, token_id: int, *, source: Source = Source.CONSOLE) -> Token:
    """Revoke one of the user's own tokens, which needs no role."""
    return _revoke(personal_tokens(user), token_id, replace(own_caller(user), source=source))


def revoke_itself(token: Token) -> Token:
    """Revoke a personal token at its own request. Other tokens may be shared, so only an owner can revoke them."""
    if token.user is None:
        raise Forbidden("This is not a personal token, so only an owner can revoke it.")
    return revoke_personal_token(token.user, token.id, source=Source.API)


def _revoke(allowed: QuerySet[Token], token_id: int, by: Caller) -> Token:
    token = allowed.select_for_update().filter(id=token_id).first()
    if token is None:
        raise NotFound("There is no token with the id {token_id}.", token_id=token_id)
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    _audit(audit.Action.TOKEN_REVOKE, token, by)
    return token


def withdraw_access(store_id: int) -> None:
    """Revoke the tokens and delete the roles of a store that is being removed."""
    Token.objects.filter(store_id=store_id, revoked_at=None).update(revoked_at=timezone.now())
    Grant.objects.filter(store_id=store_id).delete()


def _audit(action: audit.Action, token: Token, by: Caller) -> None:
    about = {"id": token.id, "name": token.name, "role": token.role, "store": token.store_id, "prefix": token.prefix}
    about |= {"expires_at": token.expires_at and token.expires_at.isoformat(), "line": token.branch_id}
    folders = Folders.stored(token)
    about |= folders.lists if folders.has_lists else {}
    about |= {"user": token.user_id} if token.user_id else {}
    audit.note(action, by, token.store_id or audit.SERVER_CHAIN, token=about)


def find_token(secret: str) -> Token:
    if token := queries.token_by_digest(secret_digest(secret)):
        return token
    raise Unauthenticated("The token is not known.")


def use_token(token: Token) -> Token:
    """Record that the token was used and return it, or raise Unauthenticated if it is revoked or has expired."""
    now = timezone.now()
    if token.revoked_at:
        raise Unauthenticated("The token was revoked.")
    if token.expires_at and token.expires_at <= now:
        if token.user and uses_sso(token.user):
            raise Unauthenticated("The token has expired. To renew it, log in to the console with single sign-on.")
        raise Unauthenticated("The token has expired.")
    if token.user and not token.user.is_active:
        raise Unauthenticated("The token belongs to an account that is disabled.")
    if token.last_used_at is None or now - token.last_used_at > _LAST_USE_PRECISION:
        Token.objects.filter(id=token.id).update(last_used_at=now)
    return token


def reaches(token: Token, store_id: int | None) -> bool:
    if token.user:
        return bool(granted_store_ids(token.user) & {None, store_id})
    return token.store_id in (None, store_id)


def token_caller(token: Token, store_id: int | None) -> Caller:
    """Return the token's `Caller` in a store, or for the whole server if `store_id` is None."""
    if token.user:
        return replace(user_caller(token.user, store_id), source=Source.API, personal_token_id=token.id)
    if not reaches(token, store_id):
        raise Forbidden("This token reaches only the store that it was made for.")
    folders, role = Folders.stored(token, token.prefix), Role(token.role)
    return Caller(
        token_actor(token), Source.API, role, folders.visibility, token.branch_id, write_limit=folders.writable
    )


def require_same_access(token: Token, store_id: int | None, caller: Caller) -> None:
    """Raise unless a personal token still works, and still has the rights of `caller` in the store."""
    current = queries.token_by_digest(token.digest)
    if current is None:
        raise Unauthenticated("The token is not known.")
    if token_caller(use_token(current), store_id) != caller:
        raise Forbidden("Your role changed while this request was waiting.")


def token_actor(token: Token) -> Actor:
    """Return the token's actor. That of a personal token is its user, so that the two can't review each other."""
    return user_actor(token.user) if token.user else Actor(ActorKind.TOKEN, token.name, token.id)
