"""The console's users, and their roles."""

from django.contrib.auth.models import User
from ninja import Query
from pydantic import BaseModel, Field

from console.api.routing import Routes
from console.api.schemas import Body, NumberedListParameters, RoleName
from console.http.targets import Target
from memory.access import users
from memory.access.roles import Caller, Permission, Role
from memory.db.pagination import oldest_first
from memory.ledger.models import Store
from memory.ledger.stores import store_names

routes = Routes()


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


@routes.get("/users", Target.SERVER, Permission.ADMINISTER)
def list_users(caller: Caller, query: Query[NumberedListParameters]) -> UserList:
    """Oldest first. For owners of the server."""
    found = users.list_users(by=caller)
    page, names = oldest_first(found, query.cursor, query.limit), store_names()
    return UserList(items=[UserItem.of(user, names) for user in page.items], next=page.next)


@routes.post("/users", Target.SERVER, Permission.ADMINISTER)
def create_user(caller: Caller, payload: UserIn) -> UserItem:
    """Add someone who can log in to the console."""
    role = Role(payload.role) if payload.role else None
    return UserItem.of(users.create_user(payload.username, payload.password, by=caller, role=role), {})


@routes.delete("/users/{username}", Target.SERVER, Permission.ADMINISTER)
def delete_user(caller: Caller, username: str) -> UserItem:
    """The history and the audit log keep the name."""
    users.delete_user(username, by=caller)
    return UserItem(username=username, roles=[])


@routes.post("/roles", Target.SERVER, Permission.ADMINISTER)
def set_server_role(caller: Caller, payload: RoleIn) -> RoleItem:
    """Set a user's role in every store. An owner of all owns the server."""
    users.set_role(payload.username, Role(payload.role) if payload.role else None, by=caller)
    return RoleItem(**vars(payload), store=None)


@routes.get("/roles", Target.STORE)
def list_roles(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> RoleList:
    """Who has a role here. For owners of the whole store."""
    grants = users.list_grants(store.id, by=caller)
    page = oldest_first(grants, query.cursor, query.limit)
    items = [
        RoleItem(username=g.user.username, role=g.role, store=store.name if g.store_id else None) for g in page.items
    ]
    return RoleList(items=items, next=page.next)


@routes.post("/roles", Target.STORE)
def set_role(store: Store, caller: Caller, payload: RoleIn) -> RoleItem:
    """Set a user's role in this store. It counts before a role in every store."""
    users.set_role(payload.username, Role(payload.role) if payload.role else None, by=caller, store_id=store.id)
    return RoleItem(**vars(payload), store=store.name)
