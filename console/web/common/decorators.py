"""The decorator that checks who may open a page, and turns the request into the view's context."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect

from console.http.targets import Target, resolve_target
from console.web.common.context import Health, PastBanner, StoreContext, ViewContext
from console.web.common.usage import Feature, used_features
from console.web.forms.fields import TimeField
from memory.access.accounts import own_caller, owns_server, user_caller
from memory.access.roles import WITHIN_FOLDERS, Permission
from memory.core import waiting
from memory.core.errors import Forbidden
from memory.findings.inbox.listing import open_counts
from memory.history.log import position_of
from memory.history.tags import tags_of
from memory.ledger.progress import work_in_progress
from memory.ledger.read.revisions import present_path
from memory.ledger.read.spelling import with_stored_prefix
from memory.ledger.read.views import ViewRequest, head_of, open_view
from memory.ledger.stores import get_store
from memory.merging.proposals.lifecycle import count_open
from memory.stores.status import watcher_state
from memory.text import versions

ViewFunction = Callable[..., HttpResponseBase]
PAGE_KEY = "pastview.page"
# The pages of these sections work while a store's first scan is still running.
_NEED_NO_SCAN = ("settings", "status")


def console_view(
    target: Target, section: str, needs: Permission = Permission.READ, *, versioned: bool = False
) -> Callable[[ViewFunction], ViewFunction]:
    """Declare what a view is about, its section in the header, and the permission that opening it needs.

    The view gets a `StoreContext` if its URL names a store, and otherwise a `ViewContext`. So a view for
    `Target.STORE` can also be routed under /server/. A `versioned` view can show a past version of the store.
    """

    def decorate(view: ViewFunction) -> ViewFunction:
        @wraps(view)
        def wrapper(request: HttpRequest, store: str | None = None, **arguments: Any) -> HttpResponseBase:
            user = cast(User, request.user)
            page = request.META[PAGE_KEY] = ViewContext(request, own_caller(user), section, owns_server(user))
            if target is Target.ACCOUNT:
                return view(page, **arguments)
            if store is None:
                page = replace(page, caller=user_caller(user, None))
            else:
                page = request.META[PAGE_KEY] = _store_page(page, target, store)
            # This comes after the context, so that a refusal has the store's header, which links to the allowed pages.
            (page.caller.require if needs in WITHIN_FOLDERS else page.caller.require_whole_store)(needs)
            waiting.set_access_check(partial(_require_same_role, page))
            if isinstance(page, StoreContext):
                if page.store.first_scan_version is None and section not in _NEED_NO_SCAN:
                    return page.render("scanning.html", status=202)
                if versioned and (moment := _named_moment(page)) is not None:
                    # A tag can be deleted and a time depends on the zone, so only a version makes a lasting URL.
                    return HttpResponseRedirect(at_version(request.get_full_path(), moment))
                if versioned:
                    _enter_past(page, target)
            return view(page, **arguments)

        vars(wrapper).update(target=target, versioned=versioned)
        return wrapper

    return decorate


def _require_same_role(page: ViewContext) -> None:
    current = user_caller(page.user, page.store_id)
    if (with_stored_prefix(page.ref, current) if isinstance(page, StoreContext) else current) != page.caller:
        raise Forbidden("Your role changed while this request was waiting.")


def _store_page(page: ViewContext, target: Target, name: str) -> StoreContext:
    ref, caller = resolve_target(target, None, partial(user_caller, page.user), get_store(name), page.text("branch"))
    store = ref.store
    proposals = count_open(store, caller) if caller.may(Permission.READ) else 0
    # The progress of long work counts the files of the whole store.
    work = [] if caller.visibility.restricted else work_in_progress(store)
    health = Health(head_of(ref), watcher_state(store), open_counts([(store, caller)])[store.id], proposals, work)
    # Every open page polls the status, which does not show the sections.
    features = frozenset(Feature) if page.section == "status" else used_features(store, caller)
    return StoreContext(page.request, caller, page.section, page.owns_server, ref, health, features)


def _named_moment(page: StoreContext) -> int | None:
    """Return the version for the time or the tag in the URL, or None if it has neither."""
    request = ViewRequest(at=page.parameter("at", TimeField("")), tag=page.text("tag") or None)
    return None if request == ViewRequest() else moment_of(page, request)


def moment_of(page: StoreContext, request: ViewRequest) -> int:
    """Return the version to put into a URL for this view.

    A future time gives the head, so that the view can't change.
    """
    now = versions.now()
    with open_view(page.ref, page.caller, request) as view:
        return view.version if view.moment >= now else view.moment


def at_version(address: str, version: int) -> str:
    """Return the address of the same page at another version."""
    url = urlsplit(address)
    kept = [(key, value) for key, value in parse_qsl(url.query) if key not in ("data_version", "at", "tag", "after")]
    return f"{url.path}?{urlencode([('data_version', version), *kept], safe='/')}"


def _enter_past(page: StoreContext, target: Target) -> None:
    page.version = page.number("data_version")
    if page.version is not None:
        with page.reading() as view:
            moment = view.moment if page.version <= versions.now() else view.version
            path = page.text("path") if target is Target.REF else ""
            path_now = present_path(view, path) if path else page.request.GET.get("path")
            page.past = PastBanner(view.version, moment, view.partial, position_of(view), tags_of(view), path_now)
