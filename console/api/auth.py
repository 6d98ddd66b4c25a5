"""From a request's token to a store and a caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from django.http import HttpRequest
from ninja.security import HttpBearer

from console.api.schemas import ViewParameters
from memory.access.models import Token
from memory.access.roles import Actor, Caller
from memory.access.tokens import find_token, token_actor, token_caller, use_token
from memory.ledger.models import Store
from memory.ledger.stores import get_store
from memory.ledger.views import View, open_view

_ACTOR = "pastview.actor"


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token:
        found = find_token(token)
        # Before it is checked, so that a refusal can name it.
        request.META[_ACTOR] = token_actor(found)
        return use_token(found)


def actor_of(request: HttpRequest) -> Actor | None:
    return request.META.get(_ACTOR)


def token_of(request: HttpRequest) -> Token:
    return cast(Token, request.auth)  # type: ignore[attr-defined]


def enter(request: HttpRequest, store_name: str) -> tuple[Store, Caller]:
    store = get_store(store_name)
    return store, token_caller(token_of(request), store.id)


def server_caller(request: HttpRequest) -> Caller:
    return token_caller(token_of(request), None)


@contextmanager
def reading(request: HttpRequest, store_name: str, parameters: ViewParameters) -> Iterator[View]:
    with open_view(*enter(request, store_name), parameters.view_request()) as view:
        yield view
