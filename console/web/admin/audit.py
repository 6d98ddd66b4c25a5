"""The pages that show and export the audit log of a store or of the server, and check its hash chain."""

import json
from dataclasses import dataclass
from functools import cached_property

from django import forms
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _
from pydantic import TypeAdapter

from console.exports.audit import LogFormat, log_response
from console.http.targets import Target
from console.web.admin.audit_facts import Facts, Names
from console.web.admin.audit_sentences import sentence
from console.web.common.context import PAGE_SIZE, StoreContext, ViewContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.forms.base import Form, TimeRangeForm
from console.web.forms.fields import CheckboxField, ChoiceField, Label, PathField, RawTextField, TextField
from memory.access import audit_log
from memory.access.audit import SERVER_CHAIN
from memory.access.models import AuditEntry
from memory.access.roles import Permission
from memory.core.errors import InvalidInput
from memory.db.pagination import page_of

# The facts that say what an entry is about, for things that have no page of their own.
_SUBJECT_KEYS = ("name", "token_name", "username", "machine", "host", "request", "prefix", "file")


class AuditForm(TimeRangeForm):
    field_order = ["actor", "actor_kind", "action", "path"]
    actor = TextField(_("Actor"), {"size": 10})
    actor_kind = ChoiceField(_("Kind of actor"), {"": _("Any"), **NAMES["actor_kind"]})
    action = TextField(_("Action"), widget=forms.Select(choices=[("", _("Any")), *NAMES["action"].items()]))
    path = PathField(_("Path starts with"))


def _parse_head(text: str) -> audit_log.ChainHead:
    try:
        return TypeAdapter(audit_log.ChainHead).validate_json(text.strip("\ufeff"))
    except ValueError:
        raise InvalidInput(
            "That is not an exported head. Paste the whole file, with chain, sequence and hash."
        ) from None


class HeadForm(Form):
    head = RawTextField(_("A head from earlier"), {"rows": 4}, parse=_parse_head, required=True)


@dataclass(frozen=True)
class Row:
    """An audit entry as the table shows it."""

    facts: Facts
    store: str | None
    paths: list[str]

    @property
    def entry(self) -> AuditEntry:
        return self.facts.entry

    @property
    def actor_name(self) -> str:
        """The actor's name, or "" if forgetting has erased it."""
        return str(self.facts.values.get("actor_name", ""))

    @property
    def actor_kind(self) -> str:
        return self.entry.actor.partition(":")[0]

    @property
    def actor_id(self) -> str:
        """The id of the user or the token. It is empty for other actors."""
        return self.entry.actor.partition(":")[2]

    @property
    def actor_filter(self) -> str:
        """The value of the filter `actor` that selects this actor. It is an id if possible, since names can repeat."""
        return self.entry.actor if self.actor_id else self.actor_name

    @property
    def sentence(self) -> str:
        return sentence(self.facts)

    @property
    def message(self) -> str:
        return self.facts.in_sentence("message") if self.facts.has("message") else ""

    @cached_property
    def subjects(self) -> list[tuple[Label, str]]:
        """What the entry is about, each with the address of its page, or with "" if it has none."""
        facts, values, names = self.facts, self.facts.values, self.facts.names
        subjects: list[tuple[Label, str]] = []
        if facts.has("candidate"):
            subjects.append((facts.in_sentence("candidate"), self._address("candidate", values["candidate"])))
        if facts.has("proposal"):
            subjects.append((_("Proposal %s") % values["proposal"], self._address("proposal", values["proposal"])))
        if facts.has("task"):
            name = names.tasks.get(values["task"])
            subjects.append(
                (name, self._address("task", values["task"])) if name else (_("Task %s") % values["task"], "")
            )
        if facts.has("alert"):
            subjects.append((facts.in_sentence("alert"), self._address("inbox", item=values["alert"])))
        elif facts.has("kind"):
            subjects.append((facts.in_sentence("kind"), self._address("inbox", kind=values["kind"])))
        if facts.has("branch"):
            subjects.append((_("Branch %s") % values["branch"], ""))
        return subjects or [(facts.in_sentence(key), "") for key in _SUBJECT_KEYS if facts.has(key)]

    def _address(self, url_name: str, *arguments: int, **query: str) -> str:
        return reverse(url_name, args=[self.store, *arguments], query=query) if self.store else ""


def _row(entry: AuditEntry, names: Names, wanted_path: str) -> Row:
    facts = Facts.of(entry, names)
    paths = sorted(audit_log.paths_of(facts.values), key=lambda path: not path.startswith(wanted_path))
    return Row(facts, names.stores.get(entry.chain), paths)


def _filter(page: ViewContext, form: AuditForm) -> audit_log.AuditFilter | None:
    """Return the filter that the form and the viewed version ask for, or None if the form has errors."""
    as_of = page.past.moment if isinstance(page, StoreContext) and page.past else None
    with page.form_errors(field="action"):
        if form.is_valid():
            return audit_log.AuditFilter(**form.cleaned_data, as_of=as_of)
    return None


@console_view(Target.STORE, "audit", Permission.AUDIT, versioned=True)
def log(page: ViewContext) -> HttpResponse:
    form = page.form(AuditForm)
    if (wanted := _filter(page, form)) is None:
        return page.render("admin/audit.html", form=form)
    chain, limit = page.store_id, PAGE_SIZE // 2
    entries = audit_log.read_log(chain, wanted, by=page.caller, before=page.number("after"))
    listed = page_of(entries, limit, lambda entry: audit_log.position(entry, chain))
    names = Names(listed.items)
    rows = [_row(entry, names, wanted.path) for entry in listed.items]
    return page.render("admin/audit.html", form=form, rows=rows, next=listed.next)


@console_view(Target.STORE, "audit", Permission.AUDIT, versioned=True)
def export(page: ViewContext) -> HttpResponseBase:
    form = page.form(AuditForm)
    if (wanted := _filter(page, form)) is None:
        return page.render("admin/audit.html", form=form)
    return log_response(page.own_store, wanted, page.choice("format", LogFormat), by=page.caller)


@console_view(Target.STORE, "audit", Permission.AUDIT, versioned=True)
def chain(page: ViewContext) -> HttpResponse:
    head = audit_log.chain_head(page.store_id or SERVER_CHAIN, by=page.caller)
    if page.parameter("download", CheckboxField()):
        name = f"{page.own_store.name if page.own_store else 'server'}-audit-head-{head.sequence}.json"
        return JsonResponse(vars(head), headers={"Content-Disposition": content_disposition_header(True, name)})
    form, faults = page.form(HeadForm), None
    with page.form_errors(field="head"):
        if data := form.valid_data():
            faults = audit_log.check_head(page.store_id, data.head, by=page.caller)
    return page.render("admin/chain.html", form=form, head=json.dumps(vars(head)), faults=faults)
