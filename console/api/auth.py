"""Authentication of API requests by their bearer token."""

from functools import partial
from typing import cast

from django.http import HttpRequest
from ninja.security import HttpBearer

from console.http.middleware import set_actor
from console.http.targets import reachable_stores, readable_refs
from memory.access.models import Token
from memory.access.roles import Caller
from memory.access.tokens import find_token, require_same_access, token_actor, token_caller, use_token
from memory.core import waiting
from memory.ledger.models import Ref, Store
from memory.ledger.stores import find_token_and_store, get_store

_STORE = "pastview.store"
_TOKEN = "pastview.token"


class BearerToken(HttpBearer):
    def __call__(self, request: HttpRequest) -> Token | None:
        # The base class would first convert all of the request's headers.
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        return self.authenticate(request, token) if scheme.lower() == "bearer" else None

    def authenticate(self, request: HttpRequest, token: str) -> Token:
        store_name = request.resolver_match.kwargs.get("store", "") if request.resolver_match else ""
        stored, request.META[_STORE] = find_token_and_store(token, store_name)
        # The actor is set before the token is checked, so that the audit entry of a refusal can name it.
        set_actor(request, token_actor(stored))
        use_token(stored)
        waiting.set_access_check(lambda: use_token(find_token(token)))
        request.META[_TOKEN] = stored
        return stored


def token_of(request: HttpRequest) -> Token:
    """Return the token that `BearerToken` accepted for this request."""
    return cast(Token, request.META[_TOKEN])


def store_of(request: HttpRequest, name: str) -> Store:
    """Return the store that the request's address names, which was loaded together with its token."""
    return request.META[_STORE] or get_store(name)


def caller_of(request: HttpRequest, store_id: int | None) -> Caller:
    """Return the rights of the request's token in a store, or in the whole server if `store_id` is None."""
    token = token_of(request)
    caller = token_caller(token, store_id)
    if token.user_id:
        # Unlike other tokens, a personal token can lose rights and stay valid.
        waiting.set_access_check(lambda: require_same_access(token, store_id, caller))
    return caller


def reachable_by_token(request: HttpRequest) -> list[tuple[Store, Caller]]:
    """Return each store in which the request's token has a role, with its rights there, ordered by name."""
    return reachable_stores(partial(token_caller, token_of(request)))


def readable_by_token(request: HttpRequest) -> list[tuple[Ref, Caller]]:
    """Return the ref to read in each store that the request's token may read, with its rights there."""
    return readable_refs(reachable_by_token(request), request.GET.get("branch", ""))
