"""Routes for the tokens of a store and of the whole server."""

from datetime import datetime
from functools import partial
from typing import Any, Self

from ninja import Query
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes
from console.api.schemas import FoldersIn, Out, RoleName
from console.http.targets import Target
from memory.access import tokens
from memory.access.models import Token
from memory.access.roles import Caller, Permission, Role
from memory.ledger.models import Store
from memory.ledger.ref_lookup import branch_id_for_token, branch_names
from memory.ledger.stores import store_names
from memory.stores.token_folders import folder_for_token, listed_folders

routes = Routes()
_NamesById = dict[int | None, str]


class TokenIn(FoldersIn):
    name: str = Field(description="Shown as the actor of its changes")
    role: RoleName
    prefix: str = Field("", description="Restrict it to this folder, such as `users/ada` (no file or wildcard)")
    branch: str | None = Field(None, description="Restrict it to this branch of the store")
    days: int | None = Field(None, description="Let it expire after this many days. Default: never.")


class TokenItem(Out):
    id: int
    name: str
    role: str = Field(description="Empty for a personal token, which has its user's roles")
    user: str | None = Field(description="The user whose personal token it is, or null")
    store: str | None = Field(description="null for a token that is valid in every store")
    prefix: str
    read_prefixes: list[str] = Field(description='Folders that it may read. "" is the whole store.')
    write_prefixes: list[str] = Field(description="Folders that it may write. Two empty lists restrict nothing.")
    branch: str | None
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None = Field(description="Accurate to the minute")

    @classmethod
    def of(cls, token: Token, /, stores: _NamesById, branches: _NamesById, **fields: Any) -> Self:
        fields["user"] = token.user.username if token.user else None
        return cls.from_object(token, store=stores.get(token.store_id), branch=branches.get(token.branch_id), **fields)


class TokenList(PageOut[TokenItem]):
    pass


class NewToken(TokenItem):
    token: str = Field(description="The secret. It is shown only this once.")


def _list(store_id: int | None, caller: Caller, query: RowListParameters) -> TokenList:
    page = query.oldest_first(tokens.list_tokens(by=caller, store_id=store_id))
    return TokenList.of(page, partial(TokenItem.of, stores=store_names(), branches=branch_names(page.items)))


def _create(store_id: int | None, caller: Caller, payload: TokenIn) -> NewToken:
    expiry = tokens.expiry_after(payload.days)
    secret = tokens.create_token(
        payload.name,
        role=Role(payload.role),
        by=caller,
        store_id=store_id,
        branch_id=branch_id_for_token(store_id, payload.branch),
        prefix=folder_for_token(store_id, payload.prefix, by=caller),
        **listed_folders(store_id, payload.read_prefixes, payload.write_prefixes, by=caller),
        expires_at=expiry,
    )
    stored = tokens.find_token(secret)
    return NewToken.of(stored, store_names(), branch_names([stored]), token=secret)


@routes.get("/tokens", Target.STORE)
def list_tokens(store: Store, caller: Caller, query: Query[RowListParameters]) -> TokenList:
    """List the tokens that are restricted to this store and not revoked. For owners of the whole store."""
    return _list(store.id, caller, query)


@routes.post("/tokens", Target.STORE)
def create_token(store: Store, caller: Caller, payload: TokenIn) -> NewToken:
    """Create a token that is restricted to this store. For owners of the whole store."""
    return _create(store.id, caller, payload)


@routes.delete("/tokens/{int:token_id}", Target.STORE)
def revoke_token(store: Store, caller: Caller, token_id: int) -> TokenItem:
    """Revoke one of the store's tokens. For owners of the whole store."""
    token = tokens.revoke_token(token_id, by=caller, store_id=store.id)
    return TokenItem.of(token, store_names(), branch_names([token]))


@routes.get("/tokens", Target.SERVER, Permission.ADMINISTER)
def list_server_tokens(caller: Caller, query: Query[RowListParameters]) -> TokenList:
    """List all tokens that are not revoked. For owners of the server."""
    return _list(None, caller, query)


@routes.post("/tokens", Target.SERVER, None)
def create_server_token(caller: Caller, payload: TokenIn) -> NewToken:
    """Create a token that is valid in every store. For owners of the server."""
    return _create(None, caller, payload)


@routes.delete("/tokens/{int:token_id}", Target.SERVER, Permission.ADMINISTER)
def revoke_server_token(caller: Caller, token_id: int) -> TokenItem:
    """Revoke any token. For owners of the server."""
    token = tokens.revoke_token(token_id, by=caller)
    return TokenItem.of(token, store_names(), branch_names([token]))
