"""What every page of a store shares: the caller, the viewed version, and links that carry it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, cast
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django_htmx.middleware import HtmxDetails

from memory.access.accounts import user_caller
from memory.access.roles import Caller, Permission
from memory.errors import InvalidInput
from memory.ledger import reads
from memory.ledger.alerts import visible_alerts
from memory.ledger.models import Store
from memory.ledger.status import WatcherState, watcher_state
from memory.ledger.stores import get_store
from memory.ledger.views import View, ViewRequest, open_view
from memory.text.encoding import check_label

PAGE_SIZE = 100
Screen = Callable[..., HttpResponseBase]


def htmx(request: HttpRequest) -> HtmxDetails:
    return cast(HtmxDetails, request.htmx)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Past:
    """What the banner of a historical view shows."""

    version: int
    partial: bool
    older: int | None
    newer: int | None


@dataclass
class StorePage:
    request: HttpRequest
    store: Store
    caller: Caller
    section: str
    watcher: WatcherState
    open_alerts: int
    version: int | None = None
    """The one in the URL; None in the present."""
    past: Past | None = None

    def text(self, name: str) -> str:
        return check_label(self.request.GET.get(name, ""), what=name, limit=20_000)

    def number(self, name: str) -> int | None:
        value = self.text(name).strip()
        if value and not re.fullmatch("[0-9]{1,18}", value):
            raise InvalidInput(f"{name} must be a whole number, not {value!r}.")
        return int(value) if value else None

    @contextmanager
    def reading(self) -> Iterator[View]:
        with open_view(self.store, self.caller, ViewRequest(self.version, include_legacy=True)) as view:
            if self.version is not None:
                self.past = Past(view.version, view.partial, *reads.neighbouring_versions(view))
            yield view

    @property
    def may(self) -> dict[str, bool]:
        return {permission.name.lower(): self.caller.may(permission) for permission in Permission}

    def link(self, name: str, *arguments: object, **query: object) -> str:
        """Carries the viewed version, unless `query` gives another or an empty one."""
        given = {
            key: value for key, value in {"data_version": self.version, **query}.items() if value not in (None, "")
        }
        url = reverse(name, args=[self.store.name, *arguments])
        return f"{url}?{urlencode(given, safe='/')}" if given else url

    def render(self, template: str, *, fragment: str | None = None, status: int = 200, **context: Any) -> HttpResponse:
        """The one place that chooses between a fragment and the whole page."""
        details = htmx(self.request)
        wants_fragment = details and not details.boosted and not details.history_restore_request
        chosen = fragment if fragment and wants_fragment else template
        return render(self.request, chosen, {"page": self, **context}, status=status)

    def done(self, outcome: str, version: int) -> HttpResponse:
        """After a write: show the new batch, which offers its undo."""
        messages.success(self.request, outcome)
        return HttpResponseRedirect(self.link("batch", version, data_version=None))

    def go_to(self, screen: str, outcome: str) -> HttpResponse:
        """After work that made no batch."""
        messages.success(self.request, outcome)
        return HttpResponseRedirect(self.link(screen, data_version=None))


def store_page(section: str) -> Callable[[Screen], Screen]:
    """Calls the screen with a StorePage in place of the request and the store's name."""

    def decorate(screen: Screen) -> Screen:
        @wraps(screen)
        def wrapper(request: HttpRequest, store: str, **arguments: Any) -> HttpResponseBase:
            found = get_store(store)
            caller = user_caller(cast(User, request.user), found.id)
            page = StorePage(
                request, found, caller, section, watcher_state(found), visible_alerts(found, caller).count()
            )
            request.META["pastview.page"] = page
            page.version = page.number("data_version")
            return screen(page, **arguments)

        return wrapper

    return decorate
