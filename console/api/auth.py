"""From a request's token to a store and a caller."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import cast

from django.http import HttpRequest
from ninja.security import HttpBearer

from console.api.schemas import TaskParameters, ViewParameters
from console.http.middleware import set_actor
from memory.access.models import Token
from memory.access.roles import Caller, Permission
from memory.access.tokens import find_token, token_actor, token_caller, use_token
from memory.core import waiting
from memory.core.errors import InvalidInput
from memory.ledger.models import Ref, Store
from memory.ledger.read.spelling import with_stored_prefix
from memory.ledger.read.views import View, open_view
from memory.ledger.ref_lookup import resolve_ref
from memory.ledger.stores import get_store
from memory.tasks.models import StepKind
from memory.tasks.reads import ReadContext, tracked_read


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token:
        found = find_token(token)
        # Before it is checked, so that a refusal can name it.
        set_actor(request, token_actor(found))
        use_token(found)
        waiting.set_access_check(lambda: use_token(find_token(token)))
        return found


def token_of(request: HttpRequest) -> Token:
    return cast(Token, request.auth)  # type: ignore[attr-defined]


def enter(request: HttpRequest, store_name: str) -> tuple[Store, Caller]:
    """For a route that is about the whole store, and knows no branch."""
    ref, caller = enter_ref(request, store_name)
    caller.require_ref(None)
    if ref.branch:
        raise InvalidInput("This route is about the whole store, and takes no branch.")
    return ref.store, caller


def enter_ref(request: HttpRequest, store_name: str) -> tuple[Ref, Caller]:
    """The store on the branch that the query names, or that the token is confined to."""
    store = get_store(store_name)
    caller = token_caller(token_of(request), store.id)
    caller.require(Permission.READ)
    ref = resolve_ref(store, request.GET.get("branch"), by=caller)
    return ref, with_stored_prefix(ref, caller)


def enter_frozen(request: HttpRequest, store_name: str) -> tuple[Store, Caller]:
    """For a route that a runner may reach, who can't read live memory."""
    store = get_store(store_name)
    return store, token_caller(token_of(request), store.id)


def server_caller(request: HttpRequest) -> Caller:
    return token_caller(token_of(request), None)


@contextmanager
def reading(request: HttpRequest, store_name: str, parameters: ViewParameters) -> Iterator[View]:
    with open_view(*enter_ref(request, store_name), parameters.view_request()) as view:
        yield view


def look_for(
    request: HttpRequest, store_name: str, parameters: TaskParameters, kind: StepKind, query: str
) -> AbstractContextManager[ReadContext]:
    ref, caller = enter_ref(request, store_name)
    return tracked_read(ref, caller, parameters.view_request(), parameters.task, kind, query)
