"""Defines actors, roles and permissions, and the `Caller` that every action checks."""

from dataclasses import dataclass, field
from enum import StrEnum

from memory.access.visibility import ALL_PATHS, Visibility
from memory.core.errors import Forbidden
from memory.core.messages import Message


class Role(StrEnum):
    VIEWER = "viewer"
    AGENT = "agent"
    REVIEWER = "reviewer"
    EVOLVER = "evolver"
    RUNNER = "runner"
    OWNER = "owner"


class Permission(StrEnum):
    """An action that a role may be allowed. Each value completes the sentence "This role may not …"."""

    READ = Message("read memories")
    WRITE = Message("write memories")
    TAG = Message("tag versions")
    RUN_TASKS = Message("run tasks")
    BRANCH = Message("create branches")
    COMMENT = Message("comment on proposals")
    REVIEW = Message("decide proposals")
    READ_CANDIDATES = Message("read release candidates")
    READ_CASES = Message("read held-out cases")
    PROPOSE_SCHEMAS = Message("propose schemas")
    REPLAY = Message("run replays")
    PUBLISH = Message("review, publish or roll back schemas")
    RESTORE = Message("restore memories")
    FORGET = Message("forget memories")
    AUDIT = Message("read the audit log")
    MANAGE = Message("manage the store")
    ADMINISTER = Message("manage users, roles and tokens")


_PERMISSIONS = {
    Role.VIEWER: {Permission.READ, Permission.READ_CANDIDATES},
    Role.AGENT: {
        Permission.READ,
        Permission.WRITE,
        Permission.TAG,
        Permission.RUN_TASKS,
        Permission.BRANCH,
        Permission.COMMENT,
    },
    Role.REVIEWER: {Permission.READ, Permission.COMMENT, Permission.REVIEW, Permission.READ_CANDIDATES},
    Role.EVOLVER: {Permission.READ, Permission.READ_CANDIDATES, Permission.PROPOSE_SCHEMAS},
    Role.RUNNER: {Permission.READ_CANDIDATES, Permission.READ_CASES, Permission.REPLAY},
    Role.OWNER: set(Permission),
}


WITHIN_FOLDERS = {
    Permission.READ,
    Permission.WRITE,
    Permission.RUN_TASKS,
    Permission.BRANCH,
    Permission.COMMENT,
    Permission.REVIEW,
    Permission.RESTORE,
}
"""The permissions that the console lets a user who is restricted to folders use. The others concern a whole store."""


class ActorKind(StrEnum):
    USER = "user"
    TOKEN = "token"
    COMMAND = "command"
    OUTSIDE = "outside"
    IMPORTED = "imported"
    SYSTEM = "system"


@dataclass(frozen=True)
class Actor:
    kind: ActorKind
    name: str
    id: int | None = None

    @property
    def reference(self) -> str:
        """The actor's kind and id, such as `user:3`, which identifies it without a personal name."""
        return str(self.kind) if self.id is None else f"{self.kind}:{self.id}"


OUTSIDE = Actor(ActorKind.OUTSIDE, "outside")
IMPORTED = Actor(ActorKind.IMPORTED, "imported")
SYSTEM = Actor(ActorKind.SYSTEM, "pastview")


class Source(StrEnum):
    """The channel through which a change arrived."""

    API = "api"
    CONSOLE = "console"
    COMMAND = "command"
    WATCHER = "watcher"
    SCAN = "scan"
    IMPORT = "import"


@dataclass(frozen=True)
class Caller:
    """An actor, together with its role and restrictions in one store."""

    actor: Actor
    source: Source
    role: Role
    visibility: Visibility = ALL_PATHS
    """The paths that the caller may read."""
    branch_id: int | None = None
    """If set, the only branch that the caller may use."""
    personal_token_id: int | None = None
    """Set if a user acts through a personal token, which may do no more than the role `agent`."""
    write_limit: Visibility = field(default=ALL_PATHS, kw_only=True)
    """Restricts writing further than `visibility` does. Check a path against `writable`, which combines the two."""

    @property
    def writable(self) -> Visibility:
        """The paths that the caller may change, if its role allows the action. It may read all of them."""
        return self.visibility & self.write_limit

    @property
    def confined(self) -> bool:
        """Whether the caller is restricted to one branch, or to some folders for reading or for writing."""
        return self.writable.restricted or self.branch_id is not None

    @property
    def _is_prefix_token(self) -> bool:
        """Whether it is a token that may write wherever it may read. Its refusals speak of its prefix."""
        return self.actor.kind == ActorKind.TOKEN and self.writable == self.visibility

    def require_writable(self, path: str) -> None:
        if self.writable.allows(path):
            return
        if self._is_prefix_token and len(self.writable.prefixes) == 1:
            raise Forbidden("{path} is outside this token's prefix, {prefix}.", path=path, prefix=str(self.writable))
        if not self.writable.prefixes:
            raise Forbidden("You may not change {path}, since you have no folder to write in.", path=path)
        raise Forbidden(
            "{path} is outside the folders that you may write: {folders}", path=path, folders=str(self.writable)
        )

    def require_ref(self, branch_id: int | None) -> None:
        if self.branch_id not in (None, branch_id):
            raise Forbidden("This token reaches only its own branch.")

    def may(self, permission: Permission) -> bool:
        # An agent can read a personal token's file, so the token must not be able to approve or unprotect anything.
        withheld = self.personal_token_id is not None and permission not in _PERMISSIONS[Role.AGENT]
        return permission in _PERMISSIONS[self.role] and not withheld

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            if permission in _PERMISSIONS[self.role]:
                raise Forbidden("A personal token may not {act}. Use the console.", act=Message(permission))
            raise Forbidden("The {role} role may not {act}.", role=Message(self.role), act=Message(permission))

    def require_whole_store(self, permission: Permission, act: Message | None = None) -> None:
        """Raise Forbidden unless the caller has the permission and is not restricted to a prefix or a branch.

        `act` names the refused action in the error. Pass it with READ and WRITE, which a restricted token has in its
        folder.
        """
        self.require(permission)
        self.require_ref(None)
        self.require_all_folders(act or Message(permission))

    def require_all_folders(self, act: Message) -> None:
        """Raise Forbidden if the caller is restricted to some folders, for reading or for writing."""
        if not self.writable.restricted:
            return
        if self._is_prefix_token:
            raise Forbidden("A token restricted to {prefix} may not {act}.", prefix=str(self.visibility), act=act)
        raise Forbidden("Your access is restricted to some folders, so you may not {act}.", act=act)


PASTVIEW = Caller(SYSTEM, Source.SCAN, Role.OWNER)
"""The caller with which Pastview acts by itself, as when it finishes work that an owner began."""
