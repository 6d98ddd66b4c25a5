"""Creates and deletes console users, and sets their passwords and roles.

`by` is the caller with its role in the store `store_id`, or with its role for the whole server if there is no store.
"""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet

from memory.access import audit
from memory.access.credentials import check_actor_name, secret_digest
from memory.access.folders import Folders, check_folders
from memory.access.models import FailedLogin, Grant, Identity
from memory.access.roles import Caller, Permission, Role
from memory.core.errors import Conflict, InvalidInput, NotFound, for_field
from memory.core.messages import Message
from memory.db.locks import LockSpace, lock_until_commit
from memory.text.encoding import check_label, printable

_LONGEST_PASSWORD = 1000


def owner_exists() -> bool:
    return Grant.objects.filter(role=Role.OWNER, store_id=None, user__is_active=True).exists()


def list_users(*, by: Caller) -> QuerySet[User]:
    by.require_whole_store(Permission.ADMINISTER)
    return User.objects.order_by("username").select_related("identity").prefetch_related("grants")


def uses_sso(user: User) -> bool:
    return Identity.objects.filter(user=user).exists()


def find_user(username: str) -> User:
    user = User.objects.filter(username=User.normalize_username(printable(username))).first()
    if user is None:
        raise NotFound("There is no user named {name!r}.", name=username)
    return user


@transaction.atomic
def create_user(
    username: str,
    password: str,
    *,
    by: Caller,
    role: Role | None = None,
    read_prefixes: Sequence[str] | None = None,
    write_prefixes: Sequence[str] | None = None,
) -> User:
    """Create a console user and, if `role` is given, give the user that role in every store."""
    by.require_whole_store(Permission.ADMINISTER)
    lock_until_commit(LockSpace.USERS)
    user = add_account(username, password)
    audit.note(audit.Action.USER_CREATE, by, user=user.id, username=user.username)
    set_role(user.username, role, by=by, read_prefixes=read_prefixes, write_prefixes=write_prefixes)
    return user


def add_account(username: str, password: str | None) -> User:
    user = _new_user(username, password)
    _store_password(user, password)
    return user


@for_field("username")
def _new_user(username: str, password: str | None) -> User:
    user = User(username=check_actor_name(User.normalize_username(username)))
    if User.objects.filter(username__iexact=user.username).exists():
        raise Conflict("There is a user named {name} already.", name=user.username)
    try:
        # Names from a proxy, such as `auth0|123`, need not follow Django's rules.
        user.clean_fields(exclude=["password", *(["username"] if password is None else [])])
    except ValidationError as error:
        raise _invalid(error) from error
    return user


@transaction.atomic
def reset_password(username: str, password: str, *, by: Caller) -> None:
    by.require_whole_store(Permission.ADMINISTER)
    replace_password(find_user(username), password, by=by)


def replace_password(user: User, password: str, *, by: Caller) -> None:
    """Set the user's password, which ends the user's sessions and lifts any block after failed logins."""
    if uses_sso(user):
        # With a password, the user would keep the roles of their groups after the provider had removed them.
        raise Conflict(
            "{name} uses single sign-on, and so has no password. To change that, run: pastview user unlink {name}",
            name=user.username,
        )
    _store_password(user, password)
    FailedLogin.objects.filter(account=secret_digest(user.username.casefold())).delete()
    audit.note(audit.Action.USER_PASSWORD, by, user=user.id, username=user.username)


def _store_password(user: User, password: str | None) -> None:
    """Validate and save the user's password. With None, the user can't log in with any password."""
    try:
        if password is not None:
            validate_password(check_label(password, what=Message("The password"), limit=_LONGEST_PASSWORD), user)
    except ValidationError as error:
        raise _invalid(error) from error
    user.set_password(password)
    user.save()


@transaction.atomic
def delete_user(username: str, *, by: Caller) -> None:
    """Delete a user, with their personal tokens. The batches and audit entries of that user keep the name."""
    by.require_whole_store(Permission.ADMINISTER)
    lock_until_commit(LockSpace.USERS)
    user = find_user(username)
    _require_another_owner(user)
    ended = list(user.tokens.filter(revoked_at=None).order_by("id").values_list("id", flat=True))
    facts: dict[str, Any] = {"personal_tokens": ended} if ended else {}
    audit.note(audit.Action.USER_DELETE, by, user=user.id, username=user.username, **facts)
    user.delete()


def list_grants(store_id: int, *, by: Caller) -> QuerySet[Grant]:
    """Return the roles that users have in this store, including those that they have in all stores."""
    by.require_whole_store(Permission.ADMINISTER)
    grants = Grant.objects.filter(Q(store_id=store_id) | Q(store_id=None)).select_related("user")
    return grants.order_by("user__username", "store_id")


@transaction.atomic
def set_role(
    username: str,
    role: Role | None,
    *,
    by: Caller,
    store_id: int | None = None,
    expected: str | None = None,
    read_prefixes: Sequence[str] | None = None,
    write_prefixes: Sequence[str] | None = None,
) -> Grant | None:
    """Give the user a role and return it, or remove it with None. With neither list, the role keeps its folders.

    If `expected` is given, raise Conflict unless it is the current role. A role that came from groups stops following
    them, except when `expected` is given and nothing changes.
    """
    by.require_whole_store(Permission.ADMINISTER)
    lock_until_commit(LockSpace.USERS)
    user = find_user(username)
    grants = Grant.objects.filter(user=user, store_id=store_id)
    grant = grants.first()
    former, former_folders = (grant.role, Folders.stored(grant)) if grant else (None, Folders())
    if read_prefixes is None and write_prefixes is None:
        folders = former_folders if role else Folders()
    elif role:
        folders = check_folders(role, "", read_prefixes, write_prefixes)
    else:
        raise InvalidInput("Folders restrict a role, so give a role with them.", field="role")
    detaches = grant is not None and grant.from_groups and expected is None
    if (former, former_folders) == (role, folders) and not detaches:
        return grant
    if expected not in (None, former or ""):
        raise Conflict(
            "Someone changed the role of {name} after you opened the page, so nothing was saved.", name=user.username
        )
    if store_id is None:
        if role == Role.OWNER and folders.has_lists:
            raise InvalidInput(
                "An owner of the server can't be restricted to folders. Give / as the folder to write, "
                "or make the user an owner of one store.",
                field="role",
            )
        if role != Role.OWNER:
            _require_another_owner(user)
    elif role and user.grants.filter(store_id=None, role=Role.OWNER).exists():
        raise Conflict("{name} owns the whole server, and so this store too.", name=user.username)
    grants.delete()
    facts: dict[str, Any] = {"user": user.id, "username": user.username, "role": role, "former_role": former}
    facts |= folders.lists if folders.has_lists or former_folders.has_lists else {}
    audit.note(audit.Action.ROLE_SET, by, store_id or audit.SERVER_CHAIN, **facts)
    return Grant.objects.create(user=user, store_id=store_id, role=role, **folders.lists) if role else None


def _require_another_owner(user: User) -> None:
    if list(Grant.objects.filter(role=Role.OWNER, store_id=None).values_list("user_id", flat=True)) == [user.id]:
        raise Conflict("{name} is the server's only owner. Make someone else an owner first.", name=user.username)


def _invalid(error: ValidationError) -> InvalidInput:
    reasons = " ".join(error.messages)
    return InvalidInput(reasons)
