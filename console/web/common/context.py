"""The object that a view gets in place of the request. Views and templates call it `page`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import resolve, reverse
from django.utils.translation import gettext as _
from django_htmx.middleware import HtmxDetails

from console.http.errors import status_of
from console.http.targets import Target, reachable_stores
from console.web.common.usage import Feature
from console.web.forms.base import Form, form_errors
from console.web.forms.fields import ChoiceField, Field, Label, NumberField, PathField, TextField
from memory.access.accounts import caller_from_grants
from memory.access.roles import WITHIN_FOLDERS, Caller, Permission
from memory.core.errors import InvalidInput, PastviewError
from memory.db.pagination import Item, Page, page_at
from memory.history.log import LogPosition
from memory.ledger.models import Batch, Ref, Severity, Store
from memory.ledger.progress import WorkInProgress
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.merging.batch_messages import readable_message
from memory.merging.submit import WriteOutcome
from memory.stores.status import WatcherState

PAGE_SIZE = 100
FormT = TypeVar("FormT", bound=Form)
_targets: dict[str, Target] = {}
"""The cache of `_target_of`, by URL name."""


def htmx(request: HttpRequest) -> HtmxDetails:
    return cast(HtmxDetails, request.htmx)  # type: ignore[attr-defined]


@dataclass
class ViewContext:
    """A request with its caller, and the methods that read its input and build the response."""

    request: HttpRequest
    caller: Caller
    section: str
    owns_server: bool
    forms: list[Form] = field(default_factory=list, kw_only=True)
    _messages: dict[int, str] = field(default_factory=dict, kw_only=True)

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    @property
    def own_store(self) -> Store | None:
        """The store that the page is about, or None on a page of the server or of the account."""
        return None

    @property
    def store_id(self) -> int | None:
        return self.own_store.id if self.own_store else None

    @property
    def may(self) -> dict[str, bool]:
        return {permission.name.lower(): self.may_use(permission) for permission in Permission}

    def may_use(self, permission: Permission) -> bool:
        return self.caller.may(permission) and (permission in WITHIN_FOLDERS or not self.caller.confined)

    def reachable_stores(self) -> list[tuple[Store, Caller]]:
        """Return each store in which the user has a role, with their rights there, ordered by name."""
        return reachable_stores(partial(caller_from_grants, self.user, list(self.user.grants.all())))

    def message_of(self, batch: Batch) -> str:
        """Return the batch's message, or "" if it may mention a path that the user can't see."""
        if batch.id not in self._messages:
            self._messages[batch.id] = readable_message(batch, self.caller.visibility)
        return self._messages[batch.id]

    @property
    def posted(self) -> bool:
        return self.request.method == "POST"

    @property
    def wants_fragment(self) -> bool:
        details = htmx(self.request)
        return bool(details) and not details.boosted and not details.history_restore_request

    def form(self, form_class: type[FormT], act: str = "", **options: Any) -> FormT:
        """Create one of the page's forms, bound to the request if that form was sent.

        A post names its form in the field `act`, which the page's main form leaves empty.
        """
        defaults = {"data": form_class.data_in(self.request, act), "auto_id": f"id_{len(self.forms)}_%s"}
        form = form_class(store=self.own_store, **defaults | options)
        self.forms.append(form)
        return form

    def form_errors(self, *also: type[PastviewError], field: str = "") -> AbstractContextManager[None]:
        """Catch an error that the input caused, and add it to the form that was sent. See `base.form_errors`."""
        return form_errors(self.forms, *also, field=field)

    def parameter(self, name: str, parser: Field) -> Any:
        """Return a parameter of the URL, as the form field `parser` cleans it. A bad value leads to the error page."""
        parser.store = self.own_store
        try:
            return parser.clean(parser.widget.value_from_datadict(self.request.GET, {}, name))
        except ValidationError as error:
            raise InvalidInput("{name}: {cause}", name=name, cause=" ".join(error.messages)) from None

    def text(self, name: str) -> str:
        """Return a text parameter of the URL. A path or a prefix is trimmed."""
        kind = PathField if name in ("path", "prefix") else TextField
        return cast(str, self.parameter(name, kind(strip=False, max_length=20_000)))

    def number(self, name: str) -> int | None:
        return cast(int | None, self.parameter(name, NumberField()))

    def choice(self, name: str, choices: Iterable[str]) -> Any:
        """Return the choice that the URL's parameter `name` has, or the first choice if it has none."""
        return self.parameter(name, ChoiceField("", {choice: choice for choice in choices}))

    def paginate(
        self, items: Sequence[Item] | QuerySet[Any, Item], limit: int = PAGE_SIZE, cursor: str = "after"
    ) -> Page[Item]:
        """Return the page of `items` that the URL's parameter `cursor` asks for. components/pager.html links to more.

        It counts by offset. For a table that gains rows while it is being read, use `pagination.newest_first`.
        """
        offset = self.number(cursor) or 0
        listed = page_at(items, offset, limit)
        # The list may have become shorter since the link was made, and an empty page would hide what is left.
        return page_at(items, 0, limit) if offset and not listed.items else listed

    def link(self, url_name: str, *arguments: object, **query: object) -> str:
        values = {key: value for key, value in query.items() if value not in (None, "")}
        url = reverse(url_name, args=arguments)
        return f"{url}?{urlencode(values, safe='/', doseq=True)}" if values else url

    def render(
        self,
        template: str,
        *,
        fragment: str | None = None,
        status: int = 200,
        error: PastviewError | None = None,
        **context: Any,
    ) -> HttpResponse:
        """Render `template`, or `fragment` if htmx asks for a part of the page. Errors set the status code."""
        template = fragment if fragment and self.wants_fragment else template
        context |= {"page": self, "error": error}
        status = status_of(error) if error else max([status, *(form.status_code for form in self.forms)])
        return render(self.request, template, context, status=status)

    def go_to(self, url_name: str, outcome: Label) -> HttpResponse:
        """Redirect to a page in the present, and show `outcome` there as a message."""
        messages.success(self.request, str(outcome))
        return HttpResponseRedirect(self.link(url_name, data_version=None))


@dataclass(frozen=True)
class PastBanner:
    """What the banner of a historical view shows."""

    version: int
    moment: int
    partial: bool
    log_position: LogPosition
    tags: list[str]
    present_path: str | None
    """The URL's `path` for the same page in the present. It differs if that memory has been renamed since."""


@dataclass(frozen=True)
class Health:
    """What the header shows about the store."""

    head: int
    watcher: WatcherState
    inbox: Counter[Severity]
    """The number of open alerts and findings of each severity."""
    open_proposals: int
    work: list[WorkInProgress]

    @property
    def open_items(self) -> int:
        return self.inbox.total()

    @property
    def pressing_items(self) -> int:
        """The number of open items of high or medium severity. Low ones are left out, as there can be hundreds."""
        return self.inbox[Severity.HIGH] + self.inbox[Severity.MEDIUM]


@dataclass
class StoreContext(ViewContext):
    """The context of a page about one store, on one branch and at one version."""

    ref: Ref
    health: Health
    features: frozenset[Feature]
    """The optional features that the store uses."""
    version: int | None = None
    """The version that the URL names, or None in the present."""
    past: PastBanner | None = None

    @property
    def store(self) -> Store:
        return self.ref.store

    @property
    def own_store(self) -> Store:
        return self.store

    @property
    def may(self) -> dict[str, bool]:
        # A deleted branch can be read, but its pages must not offer to write to it.
        read_only = self.ref.branch and self.ref.branch.deleted_at
        return super().may | ({"write": False, "restore": False} if read_only else {})

    @property
    def view_request(self) -> ViewRequest:
        return ViewRequest(self.version, include_legacy=True)

    @contextmanager
    def reading(self) -> Iterator[View]:
        with open_view(self.ref, self.caller, self.view_request) as view:
            yield view

    def link(self, url_name: str, *arguments: object, **query: object) -> str:
        """Return the URL of a page of this store, on the same branch and version unless `query` says otherwise."""
        arguments, branch = (self.store.name, *arguments), None
        if self.ref.branch and _target_of(url_name, arguments) is Target.REF:
            branch = self.ref.branch.link_name
        return super().link(url_name, *arguments, **{"branch": branch, "data_version": self.version, **query})

    def go_to_result(self, outcome: WriteOutcome, done: str) -> HttpResponse:
        """Redirect to the batch that a write made, or to its proposal if it needs a review."""
        if outcome.proposal and outcome.needs_review:
            messages.info(self.request, _("Nothing is written yet: this waits for a review."))
            return HttpResponseRedirect(self.link("proposal", outcome.proposal.id, data_version=None))
        return self.go_to_batch(done, outcome.data_version)

    def go_to_batch(self, outcome: str, version: int) -> HttpResponse:
        """Redirect to a new batch, whose page offers to revert it, and show `outcome` there as a message."""
        messages.success(self.request, outcome)
        return HttpResponseRedirect(self.link("batch", version, data_version=None))


def _target_of(url_name: str, arguments: Sequence[object]) -> Target:
    """Return what the named page is about. It is cached, since a page on a branch asks for each of its links."""
    if url_name not in _targets:
        _targets[url_name] = vars(resolve(reverse(url_name, args=arguments)).func)["target"]
    return _targets[url_name]
