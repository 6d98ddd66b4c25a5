"""API tokens. Only their SHA-256 is stored; with 256 random bits, a slow hash would add nothing."""

import secrets
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory import sql
from memory.access import audit
from memory.access.models import Grant, Token
from memory.access.roles import IMPORTED, OUTSIDE, SYSTEM, Actor, ActorKind, Caller, Role, Source
from memory.errors import Forbidden, InvalidInput, NotFound, Unauthenticated
from memory.sentences import Sentence
from memory.text.encoding import check_label, sha256
from memory.text.paths import check_path

_LAST_USE_PRECISION = timedelta(minutes=1)
_BY_DIGEST = f"SELECT {sql.columns(Token, 'token')} FROM access_token token WHERE digest = %s"


def check_actor_name(name: str) -> str:
    check_label(name, what=Sentence("The name"), limit=150)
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
    prefix: str = "",
    expires_at: datetime | None = None,
) -> str:
    """Returns the secret, which can't be had again."""
    # A prefix is a whole folder, so that users/al does not reach users/alice.
    prefix = prefix and check_path(prefix.removesuffix("/")) + "/"
    secret = f"pv_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(
        name=check_actor_name(name),
        digest=secret_digest(secret),
        role=role,
        store_id=store_id,
        prefix=prefix,
        expires_at=expires_at,
    )
    _audit(audit.Action.TOKEN_CREATE, token, by)
    return secret


def unrevoked_tokens() -> QuerySet[Token]:
    return Token.objects.filter(revoked_at=None).order_by("id")


@transaction.atomic
def revoke_token(token_id: int, *, by: Caller) -> None:
    token = unrevoked_tokens().select_for_update().filter(id=token_id).first()
    if token is None:
        raise NotFound("There is no token with the id {token_id}.", token_id=token_id)
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    _audit(audit.Action.TOKEN_REVOKE, token, by)


def withdraw_access(store_id: int) -> None:
    """For a store that is being removed."""
    unrevoked_tokens().filter(store_id=store_id).update(revoked_at=timezone.now())
    Grant.objects.filter(store_id=store_id).delete()


def _audit(action: audit.Action, token: Token, by: Caller) -> None:
    about = {"id": token.id, "name": token.name, "role": token.role, "store": token.store_id, "prefix": token.prefix}
    audit.note(action, by, token=about)


def authenticate_token(secret: str) -> Token:
    token = next(iter(sql.objects(Token, _BY_DIGEST, [secret_digest(secret)])), None)
    now = timezone.now()
    if token is None:
        raise Unauthenticated("The token is not known.")
    if token.revoked_at:
        raise Unauthenticated("The token was revoked.")
    if token.expires_at and token.expires_at <= now:
        raise Unauthenticated("The token has expired.")
    if token.last_used_at is None or now - token.last_used_at > _LAST_USE_PRECISION:
        Token.objects.filter(id=token.id).update(last_used_at=now)
    return token


def reaches(token: Token, store_id: int) -> bool:
    return token.store_id in (None, store_id)


def token_caller(token: Token, store_id: int) -> Caller:
    if not reaches(token, store_id):
        raise Forbidden("This token belongs to another store.")
    return Caller(Actor(ActorKind.TOKEN, token.name, token.id), Source.API, Role(token.role), token.prefix)
