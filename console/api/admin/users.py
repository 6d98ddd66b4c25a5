"""Routes for the console's users and their roles."""

from functools import partial

from django.contrib.auth.models import User
from ninja import Query
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes
from console.api.schemas import FoldersIn, Out, RoleName
from console.http.targets import Target
from memory.access import users
from memory.access.folders import Folders
from memory.access.models import Grant
from memory.access.roles import Caller, Permission, Role
from memory.ledger.models import Store
from memory.ledger.stores import store_names
from memory.stores.token_folders import listed_folders

routes = Routes()


class UserIn(FoldersIn):
    username: str
    password: str
    role: RoleName | None = Field(None, description="The user's role in every store")


class RoleIn(FoldersIn):
    username: str
    role: RoleName | None = Field(description="null removes the role")


class RoleItem(Out):
    username: str
    role: str | None
    store: str | None = Field(description="null for a role in every store")
    read_prefixes: list[str] = Field(description='Folders that it may read. "" is the whole store.')
    write_prefixes: list[str] = Field(description="Folders that it may write. Two empty lists restrict nothing.")
    from_groups: bool = Field(description="Whether the role follows the user's groups at each single sign-on")

    @classmethod
    def of(cls, username: str, grant: Grant | None, store: str | None) -> "RoleItem":
        folders = Folders.stored(grant) if grant else Folders()
        role, from_groups = (grant.role, grant.from_groups) if grant else (None, False)
        return cls(username=username, role=role, store=store, from_groups=from_groups, **folders.lists)


class RoleList(PageOut[RoleItem]):
    pass


class IdentityItem(Out):
    issuer: str
    subject: str


class UserItem(Out):
    username: str
    roles: list[RoleItem]
    identity: IdentityItem | None = Field(description="Who the user is at the provider. null without single sign-on.")

    @classmethod
    def of(cls, user: User, names: dict[int | None, str]) -> "UserItem":
        roles = [RoleItem.of(user.username, grant, names.get(grant.store_id)) for grant in user.grants.all()]
        stored = getattr(user, "identity", None)
        identity = IdentityItem(issuer=stored.issuer, subject=stored.subject) if stored else None
        return cls(username=user.username, roles=roles, identity=identity)


class UserList(PageOut[UserItem]):
    pass


def _set_role(store_id: int | None, caller: Caller, payload: RoleIn) -> Grant | None:
    role = Role(payload.role) if payload.role else None
    folders = listed_folders(store_id, payload.read_prefixes, payload.write_prefixes, by=caller)
    return users.set_role(payload.username, role, by=caller, store_id=store_id, **folders)


@routes.get("/users", Target.SERVER, Permission.ADMINISTER)
def list_users(caller: Caller, query: Query[RowListParameters]) -> UserList:
    """List the users, oldest first. For owners of the server."""
    return UserList.of(query.oldest_first(users.list_users(by=caller)), partial(UserItem.of, names=store_names()))


@routes.post("/users", Target.SERVER, Permission.ADMINISTER)
def create_user(caller: Caller, payload: UserIn) -> UserItem:
    """Add someone who can log in to the console. For owners of the server."""
    role = Role(payload.role) if payload.role else None
    folders = listed_folders(None, payload.read_prefixes, payload.write_prefixes, by=caller)
    return UserItem.of(users.create_user(payload.username, payload.password, by=caller, role=role, **folders), {})


@routes.delete("/users/{username}", Target.SERVER, Permission.ADMINISTER)
def delete_user(caller: Caller, username: str) -> UserItem:
    """Delete a user. The history and the audit log keep the name. For owners of the server."""
    users.delete_user(username, by=caller)
    return UserItem(username=username, roles=[], identity=None)


@routes.post("/roles", Target.SERVER, Permission.ADMINISTER)
def set_server_role(caller: Caller, payload: RoleIn) -> RoleItem:
    """Set or remove the role that a user has in every store. For owners of the server.

    A user who is an `owner` in every store is an owner of the server. If neither list of folders is given, the role
    keeps the folders that it has.
    """
    return RoleItem.of(payload.username, _set_role(None, caller, payload), None)


@routes.get("/roles", Target.STORE)
def list_roles(store: Store, caller: Caller, query: Query[RowListParameters]) -> RoleList:
    """List the roles that users have in this store or in every store. For owners of the whole store."""
    return RoleList.of(
        query.oldest_first(users.list_grants(store.id, by=caller)),
        lambda grant: RoleItem.of(grant.user.username, grant, store.name if grant.store_id else None),
    )


@routes.post("/roles", Target.STORE)
def set_role(store: Store, caller: Caller, payload: RoleIn) -> RoleItem:
    """Set or remove a user's role in this store, which overrides their role in every store.

    If neither list of folders is given, the role keeps the folders that it has. For owners of the whole store.
    """
    return RoleItem.of(payload.username, _set_role(store.id, caller, payload), store.name)
