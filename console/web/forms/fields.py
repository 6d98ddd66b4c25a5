"""Form fields. They parse what was typed, and leave the rules to `memory`."""

from collections.abc import Callable, Mapping
from datetime import datetime, tzinfo
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils import timezone
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from console.web.common.labels import local
from memory.core.errors import PastviewError
from memory.ledger.models import Store
from memory.ledger.read.typed_paths import trim_path
from memory.search.index.field_keys import filter_keys
from memory.text.paths import check_prefix
from memory.text.times import parse_moment

Label = str | Promise
Attributes = Mapping[str, object]


class Field(forms.Field):
    """The base of all fields. A field is optional by default, and is a hidden input if it has no label.

    The option `parse` converts the value, and an empty value then becomes None. A `PastviewError` that `parse` raises
    becomes the field's error.
    """

    attrs: Attributes = {}
    """The HTML attributes of this kind of field."""
    store: Store | None = None
    """The store of the page, which the form sets."""

    def __init__(self, label: Label = "", attrs: Attributes | None = None, **options: Any) -> None:
        self.parse: Callable[[Any], Any] | None = options.pop("parse", None)
        super().__init__(
            **{"label": label, "required": False, "widget": None if label else self.hidden_widget} | options
        )
        self.widget.attrs |= {**self.attrs, **(attrs or {})} if label else {}

    def clean(self, value: Any) -> Any:
        try:
            value = super().clean(value)
            return (self.parse(value) if value else None) if self.parse else value
        except PastviewError as error:
            raise forms.ValidationError(local(error.detail)) from error


class TextField(Field, forms.CharField):
    attrs: Attributes = {"autocomplete": "off"}


class ReasonField(TextField):
    attrs = {"autocomplete": "off", "required": True, "placeholder": _("Kept with the change, and in the audit log")}


class RawTextField(Field):
    """A text area whose value is passed on exactly as the browser sent it."""

    widget: Any = forms.Textarea
    attrs: Attributes = {"spellcheck": "false"}

    def to_python(self, value: str | None) -> str:
        return value or ""


class PasswordField(RawTextField):
    widget = forms.PasswordInput
    attrs = {"required": True}


class LinesField(TextField):
    """A list of strings, typed one to a line."""

    widget = forms.Textarea
    attrs = {"spellcheck": "false", "rows": 4}

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: str | None) -> Any:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


class PathField(TextField):
    def to_python(self, value: str | None) -> str:
        return trim_path(self.store, value or "")


class PathsField(Field):
    """Paths, from inputs that share a name. In a text area, each line is one path."""

    hidden_widget = forms.MultipleHiddenInput

    def to_python(self, value: list[str] | str | None) -> list[str]:
        typed = value.splitlines() if isinstance(value, str) else value or []
        return [path for text in typed if (path := trim_path(self.store, text))]


class PrefixField(PathField):
    """A path filter. Annotate a field named `prefix` as `Any`, because a form has an attribute of that name."""

    def __init__(self, attrs: Attributes | None = None) -> None:
        super().__init__(_("Path starts with"), attrs, validators=[check_prefix])


class TimeField(TextField):
    """A time, which is in the viewer's zone unless it names another."""

    attrs = {"autocomplete": "off", "size": 25, "placeholder": "YYYY-MM-DD hh:mm"}

    def __init__(self, label: Label, read: Callable[[str, tzinfo], datetime] = parse_moment, **options: Any) -> None:
        options["parse"] = lambda text: read(text, timezone.get_current_timezone())
        super().__init__(label, template_name="forms/time_field.html", **options)


class NumberField(Field, forms.IntegerField):
    """A whole number that is not negative, and not too large for the database."""

    default_validators = [MinValueValidator(0), MaxValueValidator(10**18 - 1)]


class CheckboxField(Field, forms.BooleanField):
    attrs = {"value": "true"}


class ChoiceField(Field, forms.ChoiceField):
    """One key of `choices`. The first is the default, and an empty key is cleaned to None."""

    def __init__(self, label: Label, choices: Any, attrs: Attributes | None = None, **options: Any) -> None:
        super().__init__(label, attrs, choices=choices, **options)

    def clean(self, value: Any) -> Any:
        text, keys = super().clean(value), [key for key, _label in self.choices]  # type: ignore[union-attr, misc]
        return next((key for key in keys if key == text), keys[0]) or None


class ActionField(ChoiceField):
    """The value of the button that was pressed, in a form with several. It is None if no button was sent."""

    def __init__(self, *actions: str) -> None:
        super().__init__("", dict.fromkeys(["", *actions], ""))


class ListField(Field):
    """All values of the inputs that share a name, without the blank ones."""

    hidden_widget = forms.MultipleHiddenInput

    def to_python(self, value: list[str] | None) -> list[str]:
        return [TextField(strip=False).clean(item) for item in value or [] if item.strip()]


class ConditionsField(ListField):
    """`name=value` filters on a memory's fields. Its template shows a text box for each, and an empty one."""

    widget = forms.SelectMultiple

    def __init__(self) -> None:
        super().__init__(_("Field"), validators=[filter_keys], template_name="forms/conditions_field.html")

    def prepare_value(self, value: list[str] | None) -> list[str]:
        return [*filter(str.strip, value or []), ""]
