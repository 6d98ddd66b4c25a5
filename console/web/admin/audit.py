"""The audit log of a store or of the server, and checking its chain."""

import json
from dataclasses import dataclass
from typing import Any

from django.http import FileResponse, HttpResponse, JsonResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy, pgettext_lazy
from pydantic import TypeAdapter

from console.exports.audit import LogFormat, log_response
from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext, ViewContext, chosen
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES, name_of
from memory.access import audit_log
from memory.access.audit import SERVER_CHAIN
from memory.access.models import AuditEntry
from memory.access.roles import ActorKind, Permission
from memory.core.errors import InvalidInput
from memory.db.pagination import page_of
from memory.ledger.stores import store_names

_PATHS_SHOWN, _ITEMS_SHOWN = 3, 20
_SUBJECT_KEYS = ("message", "branch", "name", "username", "request", "prefix", "mode", "address")
_NUMBERED = {"task": gettext_lazy("Task %s"), "proposal": gettext_lazy("Proposal %s")}
_ACTOR_KINDS = {
    ActorKind.USER: pgettext_lazy("kind of actor", "user"),
    ActorKind.TOKEN: pgettext_lazy("kind of actor", "token"),
    ActorKind.COMMAND: pgettext_lazy("kind of actor", "command"),
    ActorKind.OUTSIDE: pgettext_lazy("kind of actor", "outside"),
    ActorKind.IMPORTED: pgettext_lazy("kind of actor", "imported"),
    ActorKind.SYSTEM: pgettext_lazy("kind of actor", "system"),
}
_HEAD = TypeAdapter(audit_log.ChainHead)


@dataclass(frozen=True)
class Row:
    entry: AuditEntry
    store: str | None
    facts: dict[str, Any]
    paths: list[str]

    @property
    def actor_kind(self) -> str:
        return self.entry.actor.partition(":")[0]

    @property
    def actor_id(self) -> str:
        """Empty unless the actor is a user or a token."""
        return self.entry.actor.partition(":")[2]

    @property
    def actor_filter(self) -> str:
        """Selects this actor alone, together with its kind. Names can repeat, so an id is preferred."""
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
    def more_paths(self) -> int:
        return max(0, len(self.paths) - _PATHS_SHOWN)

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


def _wanted(page: ViewContext) -> audit_log.AuditFilter:
    texts = page.text("actor").strip(), page.text("action"), page.text("path")
    as_of = page.past.moment if isinstance(page, StoreContext) and page.past else None
    return audit_log.AuditFilter(*texts, *page.time_range(), as_of, chosen(page.request.GET, "actor_kind", ActorKind))


@console_view(Target.STORE, "audit", Permission.AUDIT, versioned=True)
def log(page: ViewContext) -> HttpResponse:
    try:
        wanted = _wanted(page)
    except InvalidInput as refusal:
        return page.render(
            "admin/audit.html", error=refusal, wanted=page.request.GET, filtered=True, actions=NAMES["action"]
        )
    chain, limit = page.store_id, PAGE_SIZE // 2
    entries = audit_log.read_log(chain, wanted, by=page.caller, before=page.number("after"))
    found, names = page_of(entries[: limit + 1], limit, lambda entry: audit_log.position(entry, chain)), store_names()
    return page.render(
        "admin/audit.html",
        rows=[_row(entry, names.get(entry.chain), wanted.path) for entry in found.items],
        next=found.next,
        wanted=wanted,
        filtered=wanted != audit_log.AuditFilter(as_of=wanted.as_of),
        actions=NAMES["action"],
        actor_kinds=_ACTOR_KINDS,
    )


@console_view(Target.STORE, "audit", Permission.AUDIT, versioned=True)
def export(page: ViewContext) -> FileResponse:
    return log_response(page.own_store, _wanted(page), page.choice("format", LogFormat), by=page.caller)


@console_view(Target.STORE, "audit", Permission.AUDIT, versioned=True)
def chain(page: ViewContext) -> HttpResponse:
    head = audit_log.chain_head(page.store_id or SERVER_CHAIN, by=page.caller)
    if page.text("download"):
        name = f"{page.own_store.name if page.own_store else 'server'}-audit-head-{head.sequence}.json"
        return JsonResponse(vars(head), headers={"Content-Disposition": content_disposition_header(True, name)})
    context: dict[str, Any] = {"head": json.dumps(vars(head)), "given": page.request.POST.get("head", "")}
    if page.posted:
        try:
            context["checked"] = earlier = _parsed_head(context["given"])
            context["faults"] = audit_log.check_head(page.store_id, earlier, by=page.caller)
        except InvalidInput as refusal:
            context |= {"error": refusal, "checked": None}
    return page.render("admin/chain.html", **context)


def _parsed_head(text: str) -> audit_log.ChainHead:
    try:
        return _HEAD.validate_json(text.strip("\ufeff"))
    except ValueError:
        raise InvalidInput(
            "That is not an exported head. Paste the whole file, with chain, sequence and hash."
        ) from None
