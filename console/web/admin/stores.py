"""The pages that add a store and change a store's settings."""

import json
from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from console.http.refusals import note_refusal
from console.http.targets import Target
from console.web.common.context import StoreContext, ViewContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.forms.base import Form
from console.web.forms.fields import CheckboxField, ChoiceField, LinesField, NumberField, TextField
from memory.access.roles import Permission
from memory.core.errors import Forbidden, StaleHead
from memory.findings.statements.judging import QUESTIONS_A_DAY
from memory.ledger.models import Mode
from memory.ledger.stores import add_allowed_store, configure_store
from memory.llm import chat
from memory.stores.details import describe_store
from memory.stores.kept_directories import add_kept_store


class NewStoreForm(Form):
    name = TextField(_("Name of the store"), {"autofocus": True, "autocapitalize": "none"}, required=True)


class AddStoreForm(Form):
    root = TextField(_("Directory"), required=True)
    name = TextField(_("Name"), {"size": 20, "placeholder": _("The folder’s name")}, empty_value=None)
    mode = ChoiceField(_("Mode"), {"": _("Detect"), **{mode: NAMES["mode"][mode] for mode in Mode}})


class DetailsForm(Form):
    title = TextField(_("Title"))
    description = TextField(_("Description"), {"rows": 3}, widget=forms.Textarea)


class SettingsForm(Form):
    patterns = LinesField(_("File names, one pattern per line"), {"rows": 5, "required": True})
    excludes = LinesField(_("Left out, as in .gitignore"), {"rows": 5})
    skip_repositories = CheckboxField(
        _("Leave out nested git repositories"), help_text=_("A file that is now left out keeps its history.")
    )
    encodings = LinesField(_("Likely encodings of files that are not UTF-8, one per line"))
    max_block_bytes = NumberField(_("Size limit of a history block, in bytes"))
    merge_policy = ChoiceField(
        _("When a write comes from an older version"),
        {key: format_lazy("{}: {}", key, label) for key, label in NAMES["policy"].items()},
        widget=forms.RadioSelect,
    )
    source_fields = LinesField(_("Fields in which a file names its source, one per line"))
    protected_paths = LinesField(_("Protected paths, as in .gitignore"), {"rows": 3, "placeholder": "policies/"})
    protected_types = LinesField(_("Protected memory types, one per line"), {"rows": 3, "placeholder": "procedure"})
    review_suspicious_writes = CheckboxField(
        _("Review writes that add a secret, hidden text or a planted instruction"),
        help_text=_("They become proposals. Edits on the server’s disk are only reported afterwards, in the inbox."),
    )
    judge_pairs_with_model = CheckboxField(
        _("Let the chat model look for more duplicates and contradictions"),
        help_text=format_lazy(
            _("This sends memory text to the model: up to {count} pairs of similar lines a day, with secrets masked."),
            count=QUESTIONS_A_DAY,
        ),
    )
    loaded = forms.JSONField(required=False, widget=forms.HiddenInput)
    """The settings as they were when the page was opened. Only settings that were changed since are saved."""

    def clean_loaded(self) -> dict[str, Any]:
        sent = self.cleaned_data["loaded"] if isinstance(self.cleaned_data["loaded"], dict) else {}
        current = self.initial["loaded"]
        return {name: sent[name] if type(sent.get(name)) is type(now) else now for name, now in current.items()}

    def clean_max_block_bytes(self) -> int:
        return self.cleaned_data["max_block_bytes"] or 0

    def edits(self) -> dict[str, Any]:
        """Return the settings that the person changed on this page."""
        return {
            name: self.cleaned_data[name]
            for name, loaded in self.cleaned_data["loaded"].items()
            if not self.fields[name].widget.value_omitted_from_data(self.data, {}, name)
            and self.cleaned_data[name] != self.fields[name].to_python(self.fields[name].prepare_value(loaded))
        }


@console_view(Target.SERVER, "stores", Permission.ADMINISTER)
def add(page: ViewContext) -> HttpResponse:
    new_form, form = page.form(NewStoreForm, "create"), page.form(AddStoreForm)
    with page.form_errors(Forbidden, field="root"):
        if data := new_form.valid_data():
            return redirect("overview", add_kept_store(data.name, by=page.caller).name)
        if data := form.valid_data():
            store = add_allowed_store(data.root, by=page.caller, name=data.name, mode=data.mode)
            return redirect("overview", store.name)
    if form.failure:
        note_refusal(page.request, form.failure, page.caller.actor, page.caller.source)
    return page.render("admin/add_store.html", new_form=new_form, form=form, roots=settings.STORE_ROOTS)


@console_view(Target.STORE, "settings", Permission.MANAGE)
def store_settings(page: StoreContext) -> HttpResponse:
    current = {name: getattr(page.store, name) for name in SettingsForm.base_fields if name != "loaded"}
    shown = current | {"max_block_bytes": page.store.max_block_bytes or None, "loaded": current}
    details = page.form(DetailsForm, "describe", initial=vars(page.store))
    with page.form_errors():
        if data := details.valid_data():
            describe_store(page.store, by=page.caller, title=data.title, description=data.description)
            return page.go_to("settings", _("The settings are saved."))
    form = page.form(SettingsForm, initial=shown)
    if data := form.valid_data():
        with page.form_errors():
            configure_store(page.store, by=page.caller, expected=data.loaded, **form.edits())
            return page.go_to("settings", _("The settings are saved."))
        if isinstance(conflict := form.failure, StaleHead):
            # The error shows the newer value, so the user may replace it by saving again.
            form.show(loaded=json.dumps(data.loaded | {conflict.field: current[conflict.field]}))
    metadata = sorted(page.store.metadata.items())
    return page.render(
        "admin/settings.html", form=form, details=details, metadata=metadata, chat_model=chat.model_name()
    )
