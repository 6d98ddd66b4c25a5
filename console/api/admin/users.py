"""The console's users, and their roles."""

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter, server_caller
from console.api.schemas import Body, NumberedListParameters, RoleName, answers
from memory.access import users
from memory.access.roles import Role
from memory.db.pagination import oldest_first
from memory.ledger.stores import store_names

router, server_router = Router(), Router()


class UserIn(Body):
    username: str
    password: str
    role: RoleName | None = Field(None, description="Its role in every store")


class RoleIn(Body):
    username: str
    role: RoleName | None = Field(description="null takes it away")


class RoleItem(BaseModel):
    username: str
    role: str | None
    store: str | None = Field(description="null for a role in every store")


class RoleList(BaseModel):
    items: list[RoleItem]
    next: str | None


class UserItem(BaseModel):
    username: str
    roles: list[RoleItem]

    @classmethod
    def of(cls, user: User, names: dict[int | None, str]) -> "UserItem":
        roles = [RoleItem(username=user.username, role=g.role, store=names.get(g.store_id)) for g in user.grants.all()]
        return cls(username=user.username, roles=roles)


class UserList(BaseModel):
    items: list[UserItem]
    next: str | None


@server_router.get("/users", response=answers(UserList))
def list_users(request: HttpRequest, query: Query[NumberedListParameters]) -> UserList:
    """Oldest first. For owners of the server."""
    found = users.list_users(by=server_caller(request))
    page, names = oldest_first(found, query.cursor, query.limit), store_names()
    return UserList(items=[UserItem.of(user, names) for user in page.items], next=page.next)


@server_router.post("/users", response=answers(UserItem))
def create_user(request: HttpRequest, payload: UserIn) -> UserItem:
    """Add someone who can log in to the console."""
    role = Role(payload.role) if payload.role else None
    return UserItem.of(users.create_user(payload.username, payload.password, by=server_caller(request), role=role), {})


@server_router.delete("/users/{username}", response=answers(UserItem))
def delete_user(request: HttpRequest, username: str) -> UserItem:
    """The history and the audit log keep the name."""
    users.delete_user(username, by=server_caller(request))
    return UserItem(username=username, roles=[])


@server_router.post("/roles", response=answers(RoleItem))
def set_server_role(request: HttpRequest, payload: RoleIn) -> RoleItem:
    """Set a user's role in every store. An owner of all owns the server."""
    users.set_role(payload.username, Role(payload.role) if payload.role else None, by=server_caller(request))
    return RoleItem(**vars(payload), store=None)


@router.get("/{store}/roles", response=answers(RoleList))
def list_roles(request: HttpRequest, store: str, query: Query[NumberedListParameters]) -> RoleList:
    """Who has a role here. For owners of the whole store."""
    found, caller = enter(request, store)
    grants = users.list_grants(found.id, by=caller)
    page = oldest_first(grants, query.cursor, query.limit)
    items = [RoleItem(username=g.user.username, role=g.role, store=store if g.store_id else None) for g in page.items]
    return RoleList(items=items, next=page.next)


@router.post("/{store}/roles", response=answers(RoleItem))
def set_role(request: HttpRequest, store: str, payload: RoleIn) -> RoleItem:
    """Set a user's role in this store. It counts before a role in every store."""
    found, caller = enter(request, store)
    users.set_role(payload.username, Role(payload.role) if payload.role else None, by=caller, store_id=found.id)
    return RoleItem(**vars(payload), store=store)
