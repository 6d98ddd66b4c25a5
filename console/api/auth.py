"""From a request's token to a store and a caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from django.http import HttpRequest
from ninja.security import HttpBearer

from console.api.schemas import ViewParameters
from memory.access.models import Token
from memory.access.roles import Caller
from memory.access.tokens import authenticate_token, token_caller
from memory.ledger.models import Store
from memory.ledger.stores import get_store
from memory.ledger.views import View, open_view


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token:
        return authenticate_token(token)


def token_of(request: HttpRequest) -> Token:
    return cast(Token, request.auth)  # type: ignore[attr-defined]


def enter(request: HttpRequest, store_name: str) -> tuple[Store, Caller]:
    store = get_store(store_name)
    return store, token_caller(token_of(request), store.id)


@contextmanager
def reading(request: HttpRequest, store_name: str, parameters: ViewParameters) -> Iterator[View]:
    with open_view(*enter(request, store_name), parameters.view_request()) as view:
        yield view
