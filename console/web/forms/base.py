"""The base classes of forms, and `form_errors`, which shows an error from `memory` on the form that caused it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, QueryDict
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _

from console.http.errors import status_of
from console.web.common.labels import local
from console.web.forms.fields import Field, NumberField, RawTextField, ReasonField, TextField, TimeField
from memory.core.errors import Conflict, InvalidInput, LimitExceeded, NotFound, PastviewError
from memory.ledger.models import Store
from memory.text.times import parse_span


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class Form(forms.Form):
    """A form that is posted. Views get theirs from `page.form`."""

    default_renderer = Renderer()
    failure: PastviewError | None = None
    """The error that `form_errors` caught for this form."""

    def __init__(self, data: Any = None, store: Store | None = None, **options: Any) -> None:
        super().__init__(data, **options)
        for field in self.fields.values():
            if isinstance(field, Field):
                field.store = store

    @classmethod
    def data_in(cls, request: HttpRequest, act: str) -> QueryDict | None:
        """Return the data to bind the form to, or None if the request did not send this form."""
        return request.POST if request.method == "POST" and request.POST.get("act", "") == act else None

    def valid_data(self) -> SimpleNamespace | None:
        """Return the cleaned values as attributes, or None if the form was not sent or has errors."""
        return SimpleNamespace(**self.cleaned_data) if self.is_valid() else None

    def required_data(self) -> SimpleNamespace:
        """Return the cleaned values of a form that only links and buttons fill in, or raise for a bad one."""
        for name, errors in self.errors.items():
            raise InvalidInput("{name}: {cause}", name=name, cause=" ".join(map(str, errors)))
        return SimpleNamespace(**self.cleaned_data)

    def sent_values(self) -> SimpleNamespace:
        """Return the cleaned values as attributes, with None for each that is invalid or whose form was not sent."""
        self.is_valid()
        return SimpleNamespace(**dict.fromkeys(self.fields) | getattr(self, "cleaned_data", {}))

    def show(self, **values: object) -> None:
        """Display these values in place of the submitted or initial ones. This does not change what is cleaned."""
        self.is_valid()
        self.initial = {**self.initial, **values}
        self.data = data = self.data.copy()  # type: ignore[attr-defined]
        for name, value in values.items():
            data[self.add_prefix(name)] = value

    def hide(self, *names: str) -> None:
        """Turn these fields into hidden inputs."""
        for name in names:
            self.fields[name].widget = self.fields[name].hidden_widget()

    def general_errors(self) -> list[str]:
        """Return the errors that belong to no visible field."""
        hidden = [f"{field.name}: {error}" for field in self.hidden_fields() for error in field.errors]
        return [*map(str, self.non_field_errors()), *hidden]

    @property
    def status_code(self) -> int:
        return status_of(self.failure) if self.failure else 422 if self.errors else 200


class QueryForm(Form):
    """A form that is sent in the URL, such as a filter. It is always bound."""

    @classmethod
    def data_in(cls, request: HttpRequest, act: str) -> QueryDict:
        return request.GET


class OperationForm(QueryForm):
    """A form that describes an operation. The URL gives its initial values, and a post may change them."""

    @classmethod
    def data_in(cls, request: HttpRequest, act: str) -> QueryDict:
        data = request.GET.copy()
        data.update(request.POST)
        return data


class ReturnForm(Form):
    """Carries the address of the page to go back to."""

    next = RawTextField()

    def return_address(self) -> str:
        """Return that address, or the start page if it would lead to another site."""
        address = self["next"].data or ""
        return address if address.startswith("/") and url_has_allowed_host_and_scheme(address, None) else "/"


class RowForm(Form):
    """Names the row of a list in which a button was pressed."""

    id = NumberField(required=True)


class NamedRowForm(Form):
    name = TextField(required=True, strip=False)


class ReasonForm(Form):
    reason = ReasonField(_("Reason"))


class TimeRangeForm(QueryForm):
    """Filters by time. `until` is cleaned to the first instant after the day, minute or second that it names."""

    since = TimeField(_("Since"), lambda text, zone: parse_span(text, zone).start)
    until = TimeField(_("Through"), lambda text, zone: parse_span(text, zone).end)


@contextmanager
def form_errors(candidates: Sequence[Form], *also: type[PastviewError], field: str = "") -> Iterator[None]:
    """Catch an error that the input caused, or one of `also`, and add it to the last bound form in `candidates`.

    It goes beside the field that the error names, else beside `field`, else above the form.
    """
    caught: tuple[type[PastviewError], ...] = (Conflict, InvalidInput, LimitExceeded, NotFound, *also)
    try:
        yield
    except caught as error:
        form = next((form for form in reversed(candidates) if form.is_bound), None)
        if form is None:
            raise
        name = error.field or field
        form.add_error(name if name in form.fields and not form[name].is_hidden else None, local(error.detail))
        form.failure = error
