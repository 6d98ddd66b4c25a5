"""The pages that show and export the audit log of a store or of the server, and check its hash chain."""

import json
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _
from pydantic import TypeAdapter

from console.exports.audit import LogFormat, log_response
from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext, ViewContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES, name_of
from console.web.forms.base import Form, TimeRangeForm
from console.web.forms.fields import CheckboxField, ChoiceField, PathField, RawTextField, TextField
from memory.access import audit_log
from memory.access.audit import SERVER_CHAIN
from memory.access.models import AuditEntry
from memory.access.roles import Permission
from memory.core.errors import InvalidInput
from memory.db.pagination import page_of
from memory.ledger.stores import store_names

_ITEMS_SHOWN = 20
_SUBJECT_KEYS = ("message", "branch", "name", "username", "request", "prefix", "mode", "address")
_NUMBERED = {"task": _("Task %s"), "proposal": _("Proposal %s")}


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

    entry: AuditEntry
    store: str | None
    facts: dict[str, Any]
    paths: list[str]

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
        return self.entry.actor if self.actor_id else self.facts.get("actor_name", "")

    @property
    def subject(self) -> str:
        facts = self.facts | self.facts.get("token", {})
        named = [str(facts[key]) for key in _SUBJECT_KEYS if facts.get(key)]
        named += [label % facts[key] for key, label in _NUMBERED.items() if facts.get(key)]
        return " · ".join(
            [*named, *facts.get("settings", []), *filter(None, [name_of(facts.get("role") or "", "role")])]
        )

    @property
    def details(self) -> str:
        short = {key: _shortened(value) for key, value in self.facts.items()}
        return json.dumps(short, indent=2, ensure_ascii=False)


def _shortened(value: Any) -> Any:
    return [*value[:_ITEMS_SHOWN], "…"] if isinstance(value, list) and len(value) > _ITEMS_SHOWN else value


def _row(entry: AuditEntry, store: str | None, wanted_path: str) -> Row:
    facts = audit_log.facts_of(entry) or {}
    paths = sorted(audit_log.paths_of(facts), key=lambda path: not path.startswith(wanted_path))
    return Row(entry, store, facts, paths)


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
    listed, names = page_of(entries, limit, lambda entry: audit_log.position(entry, chain)), store_names()
    rows = [_row(entry, names.get(entry.chain), wanted.path) for entry in listed.items]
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
