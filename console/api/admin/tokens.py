"""The tokens of a store, and of the whole server."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter, server_caller
from console.api.schemas import Body, NumberedListParameters, RoleName, answers
from memory.access import tokens
from memory.access.models import Token
from memory.access.roles import Caller, Role
from memory.db.pagination import oldest_first
from memory.ledger.ref_lookup import branch_id_for_token, branch_names
from memory.ledger.stores import store_names
from memory.stores.token_folders import folder_for_token

router, server_router = Router(), Router()


class TokenIn(Body):
    name: str = Field(description="Shown as the actor of its changes")
    role: RoleName
    prefix: str = Field("", description="Confine it to this folder, such as `users/ada`. No file, and no wildcard.")
    branch: str | None = Field(None, description="Confine it to this branch of the store")
    days: int | None = Field(None, description="Let it expire after this many days. Default: never.")


class TokenItem(BaseModel):
    id: int
    name: str
    role: str
    store: str | None = Field(description="null if it reaches all")
    prefix: str
    branch: str | None
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None = Field(description="To the minute")

    @classmethod
    def of(
        cls, token: Token, names: dict[int | None, str], branches: dict[int | None, str] | None = None
    ) -> "TokenItem":
        return cls(
            **vars(token),
            store=names.get(token.store_id),
            branch=(branches or branch_names([token])).get(token.branch_id),
        )


class TokenList(BaseModel):
    items: list[TokenItem]
    next: str | None


class NewToken(TokenItem):
    token: str = Field(description="The secret, which can't be had again")


def _listed(store_id: int | None, caller: Caller, query: NumberedListParameters) -> TokenList:
    found = tokens.list_tokens(by=caller, store_id=store_id)
    page, names = oldest_first(found, query.cursor, query.limit), store_names()
    branches = branch_names(page.items)
    return TokenList(items=[TokenItem.of(token, names, branches) for token in page.items], next=page.next)


def _created(store_id: int | None, caller: Caller, given: TokenIn) -> NewToken:
    expiry = tokens.expiry_after(given.days)
    secret = tokens.create_token(
        given.name,
        role=Role(given.role),
        by=caller,
        store_id=store_id,
        branch_id=branch_id_for_token(store_id, given.branch),
        prefix=folder_for_token(store_id, given.prefix, by=caller),
        expires_at=expiry,
    )
    return NewToken(**vars(TokenItem.of(tokens.find_token(secret), store_names())), token=secret)


@router.get("/{store}/tokens", response=answers(TokenList))
def list_tokens(request: HttpRequest, store: str, query: Query[NumberedListParameters]) -> TokenList:
    """The tokens that are confined to this store, and not revoked. For owners of the whole store."""
    found, caller = enter(request, store)
    return _listed(found.id, caller, query)


@router.post("/{store}/tokens", response=answers(NewToken))
def create_token(request: HttpRequest, store: str, payload: TokenIn) -> NewToken:
    """Create a token that is confined to this store."""
    found, caller = enter(request, store)
    return _created(found.id, caller, payload)


@router.delete("/{store}/tokens/{int:token_id}", response=answers(TokenItem))
def revoke_token(request: HttpRequest, store: str, token_id: int) -> TokenItem:
    """Make one of the store's tokens stop working."""
    found, caller = enter(request, store)
    return TokenItem.of(tokens.revoke_token(token_id, by=caller, store_id=found.id), store_names())


@server_router.get("/tokens", response=answers(TokenList))
def list_server_tokens(request: HttpRequest, query: Query[NumberedListParameters]) -> TokenList:
    """All tokens that are not revoked. For owners of the server."""
    return _listed(None, server_caller(request), query)


@server_router.post("/tokens", response=answers(NewToken))
def create_server_token(request: HttpRequest, payload: TokenIn) -> NewToken:
    """Create a token that reaches every store."""
    return _created(None, server_caller(request), payload)


@server_router.delete("/tokens/{int:token_id}", response=answers(TokenItem))
def revoke_server_token(request: HttpRequest, token_id: int) -> TokenItem:
    """Make any token stop working."""
    return TokenItem.of(tokens.revoke_token(token_id, by=server_caller(request)), store_names())
