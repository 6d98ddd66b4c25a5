"""The tokens of a store, and of the whole server."""

from datetime import datetime

from ninja import Query
from pydantic import BaseModel, Field

from console.api.routing import Routes
from console.api.schemas import Body, NumberedListParameters, RoleName
from console.http.targets import Target
from memory.access import tokens
from memory.access.models import Token
from memory.access.roles import Caller, Permission, Role
from memory.db.pagination import oldest_first
from memory.ledger.models import Store
from memory.ledger.ref_lookup import branch_id_for_token, branch_names
from memory.ledger.stores import store_names
from memory.stores.token_folders import folder_for_token

routes = Routes()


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


@routes.get("/tokens", Target.STORE)
def list_tokens(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> TokenList:
    """The tokens that are confined to this store, and not revoked. For owners of the whole store."""
    return _listed(store.id, caller, query)


@routes.post("/tokens", Target.STORE)
def create_token(store: Store, caller: Caller, payload: TokenIn) -> NewToken:
    """Create a token that is confined to this store."""
    return _created(store.id, caller, payload)


@routes.delete("/tokens/{int:token_id}", Target.STORE)
def revoke_token(store: Store, caller: Caller, token_id: int) -> TokenItem:
    """Make one of the store's tokens stop working."""
    return TokenItem.of(tokens.revoke_token(token_id, by=caller, store_id=store.id), store_names())


@routes.get("/tokens", Target.SERVER, Permission.ADMINISTER)
def list_server_tokens(caller: Caller, query: Query[NumberedListParameters]) -> TokenList:
    """All tokens that are not revoked. For owners of the server."""
    return _listed(None, caller, query)


@routes.post("/tokens", Target.SERVER, None)
def create_server_token(caller: Caller, payload: TokenIn) -> NewToken:
    """Create a token that reaches every store."""
    return _created(None, caller, payload)


@routes.delete("/tokens/{int:token_id}", Target.SERVER, Permission.ADMINISTER)
def revoke_server_token(caller: Caller, token_id: int) -> TokenItem:
    """Make any token stop working."""
    return TokenItem.of(tokens.revoke_token(token_id, by=caller), store_names())
