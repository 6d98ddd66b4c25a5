"""Finding a line by its name, for those who may reach it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from django.db.models import QuerySet

from memory.access.models import Token
from memory.access.roles import Caller, Permission
from memory.core.errors import Forbidden, NotFound
from memory.core.messages import Sentence
from memory.ledger.models import MAIN_LINE, Line, Ref, Store
from memory.ledger.refs import branches_of
from memory.text.encoding import printable


class UnknownBranch(NotFound):
    """No branch has the name, or none that the caller may see."""


def find_line(store: Store, name: str | None, *, by: Caller) -> Ref:
    """The store on that branch. With no name, on the caller's own branch, or else on the main line."""
    if by.line_id:
        line = Line.objects.get(id=by.line_id)
        if name and name != line.name:
            raise Forbidden("This token reaches only the branch {name}.", name=line.name)
        return store.ref(line)
    if not name or name == MAIN_LINE:
        return store.main
    try:
        return store.ref(branches_for(store, by).get(name=printable(name)))
    except Line.DoesNotExist:
        raise UnknownBranch(Sentence("There is no branch named {name!r}.", name=name)) from None


def require_line_in_any(callers: Mapping[Store, Caller], name: str) -> None:
    """Refuse a name that is no line of any of these stores, as far as the caller in each may know."""
    for store, caller in callers.items():
        with suppress(UnknownBranch):
            find_line(store, name, by=caller)
            return
    if name != MAIN_LINE:
        raise UnknownBranch(Sentence("There is no branch named {name!r}.", name=name))


def find_linked_line(store: Store, name: str, *, by: Caller) -> Ref:
    """As `find_line`, but also find a deleted branch by its `link_name`, since tasks and batches still lead there."""
    if by.line_id or not re.fullmatch("~[0-9]{1,18}", name):
        return find_line(store, name, by=by)
    line = store.lines.filter(id=int(name[1:])).exclude(deleted_at=None).first()
    if line is None or (line.sealed and not by.may(Permission.READ_CANDIDATES)):
        raise UnknownBranch(Sentence("There is no branch named {name!r}.", name=name))
    return store.ref(line)


def branches_for(store: Store, by: Caller) -> QuerySet[Line]:
    """A release candidate's copy is not for agents."""
    return branches_of(store) if by.may(Permission.READ_CANDIDATES) else branches_of(store).filter(sealed=False)


def line_for_token(store_id: int | None, name: str | None) -> int | None:
    if not name:
        return None
    branch = Line.objects.filter(
        store_id=store_id or 0, name=printable(name), parent__isnull=False, deleted_at=None, sealed=False
    ).first()
    if branch is None:
        raise NotFound("The token's store has no branch named {name!r}.", name=name)
    return branch.id


def branch_names(tokens: Iterable[Token]) -> dict[int | None, str]:
    return dict(
        Line.objects.filter(id__in=[token.line_id for token in tokens if token.line_id]).values_list("id", "name")
    )
