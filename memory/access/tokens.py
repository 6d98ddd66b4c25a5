"""Creates, checks and revokes API tokens. Only their SHA-256 is stored: 256 random bits need no slow hash."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.access import audit, queries
from memory.access.folders import Folders, check_folders
from memory.access.models import Grant, Token
from memory.access.roles import IMPORTED, OUTSIDE, SYSTEM, Actor, ActorKind, Caller, Permission, Role, Source
from memory.core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated
from memory.core.messages import Message
from memory.text.encoding import check_label, sha256

MOST_DAYS = 36_500
_LAST_USE_PRECISION = timedelta(minutes=1)


def check_actor_name(name: str) -> str:
    check_label(name, what=Message("The name"), limit=150)
    if not name.strip() or not name.isprintable():
        raise InvalidInput("The name must be one line of visible text.")
    if name.strip().casefold() in (OUTSIDE.name, IMPORTED.name, SYSTEM.name):
        raise InvalidInput("The name {name!r} is reserved for changes that Pastview records by itself.", name=name)
    return name


def secret_digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace"))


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
    secret = f"pv_{secrets.token_urlsafe(32)}"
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


def expiry_after(days: int | None) -> datetime | None:
    if days is not None and not 0 < days <= MOST_DAYS:
        raise InvalidInput("A token must last between 1 and {limit:,} days.", limit=MOST_DAYS, field="days")
    return None if days is None else timezone.now() + timedelta(days=days)


def list_tokens(*, by: Caller, store_id: int | None = None) -> QuerySet[Token]:
    """Return the tokens that are not revoked: all of them, or only those made for the store `store_id`."""
    by.require_whole_store(Permission.ADMINISTER)
    tokens = Token.objects.filter(revoked_at=None).order_by("id")
    return tokens if store_id is None else tokens.filter(store_id=store_id)


@transaction.atomic
def revoke_token(token_id: int, *, by: Caller, store_id: int | None = None) -> Token:
    token = list_tokens(by=by, store_id=store_id).select_for_update().filter(id=token_id).first()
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
        raise Unauthenticated("The token has expired.")
    if token.last_used_at is None or now - token.last_used_at > _LAST_USE_PRECISION:
        Token.objects.filter(id=token.id).update(last_used_at=now)
    return token


def reaches(token: Token, store_id: int | None) -> bool:
    return token.store_id in (None, store_id)


def token_caller(token: Token, store_id: int | None) -> Caller:
    """Return the token's `Caller` in a store, or for the whole server if `store_id` is None."""
    if not reaches(token, store_id):
        raise Forbidden("This token reaches only the store that it was made for.")
    folders, role = Folders.stored(token, token.prefix), Role(token.role)
    return Caller(
        token_actor(token), Source.API, role, folders.visibility, token.branch_id, write_limit=folders.writable
    )


def token_actor(token: Token) -> Actor:
    return Actor(ActorKind.TOKEN, token.name, token.id)
