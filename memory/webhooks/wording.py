"""Writes the title and the plain text of a notice, in its webhook's language."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import translation

from memory.core.messages import Message, translated
from memory.findings.inbox.titles import KIND_TITLES
from memory.webhooks.models import Webhook
from memory.webhooks.services import MAIL

_LONGEST_QUOTE = 200
_SIGNS = {"added": "+", "changed": "±", "removed": "−"}
# No way of escaping works in every chat service, so each character that starts a mention, a link or markup is
# replaced by one that looks like it. An underscore within a word is harmless, and stays.
_MARKUP = re.compile(r"[<>@*~`\[\]|\\&#$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<!\w)/(?=\w)")
# A dot as in `example.com` or `10.0.0.1`, which a chat service would turn into a link.
_DOT_IN_A_HOST = re.compile(r"\.(?=[^\W\d]{2})|(?<=\d)\.(?=\d+\.\d)")
_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")

_Json = dict[str, Any]
_Section = Callable[[Webhook, _Json, int], Iterator[str]]
"""Yields the lines about one store, and lists at most the given number of paths under each heading."""


def notice_for_test(webhook: Webhook, url: str) -> dict[str, str]:
    if webhook.store:
        text = Message("Notices about the store {name} will arrive here.", name=webhook.store.name)
    else:
        text = Message("Notices about all stores will arrive here.")
    return {"title": _say(webhook, Message("Pastview: a test notice")), "text": f"{_say(webhook, text)}\n{url}"}


def findings_notice(webhook: Webhook, data: _Json) -> dict[str, str]:
    place = _place(data["stores"])
    if data["count"] == 1:
        title = Message("Pastview: 1 new item needs attention in {place}", place=place)
    else:
        title = Message("Pastview: {count:,} new items need attention in {place}", count=data["count"], place=place)
    return {"title": _say(webhook, title), "text": _text(webhook, data, _findings_section)}


def digest_notice(webhook: Webhook, data: _Json) -> dict[str, str]:
    since, until = (
        datetime.fromisoformat(data[end]).astimezone(ZoneInfo(webhook.time_zone)) for end in ("since", "until")
    )
    title = Message(
        "Pastview: the digest of {place}, {since} to {until}",
        place=_place(data["stores"]),
        since=since.date(),
        until=until.date(),
    )
    return {"title": _say(webhook, title), "text": _text(webhook, data, _digest_section)}


def inert(text: str, *, for_mail: bool = False) -> str:
    """Return untrusted text as one short line in which a reader's program finds no link, mention or markup."""
    text = _CONTROLS.sub(" ", text).strip()
    text = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
    if for_mail:
        return re.sub(r"(?i)(?<=\bwww)\.", "[.]", text.replace("://", "[:]//"))
    # The full-width forms are at a fixed distance from ASCII.
    return _DOT_IN_A_HOST.sub("\N{ONE DOT LEADER}", _MARKUP.sub(lambda match: chr(ord(match[0]) + 0xFEE0), text))


def _say(webhook: Webhook, message: str) -> str:
    with translation.override(webhook.language):
        return translated(message, translation.gettext)


def _quote(webhook: Webhook, text: str) -> str:
    return inert(text, for_mail=webhook.service is MAIL)


def _place(stores: list[_Json]) -> str:
    return str(stores[0]["store"]) if len(stores) == 1 else Message("{count:,} stores", count=len(stores))


def _text(webhook: Webhook, data: _Json, section: _Section) -> str:
    """Join the stores' sections. To fit the service's limit, list fewer paths, and then fewer stores."""
    stores, most_bytes = data["stores"], (webhook.service or MAIL).most_bytes
    opening = [data["url"]] if len(stores) > 1 else []
    for most_paths in (10, 3, 1, 0) if len(stores) <= 3 else (3, 1, 0):
        sections = ["\n".join(section(webhook, store, most_paths)) for store in stores]
        if len((text := "\n\n".join([*opening, *sections])).encode()) <= most_bytes:
            return text
    while len(text.encode()) > most_bytes and len(sections) > 1:
        sections.pop()
        rest = _say(webhook, Message("More stores: {count:,}", count=len(stores) - len(sections)))
        text = "\n\n".join([*opening, *sections, rest])
    return text


def _findings_section(webhook: Webhook, store: _Json, most_paths: int) -> Iterator[str]:
    yield store["store"]
    for kind in store["kinds"]:
        title = _say(webhook, KIND_TITLES[kind["kind"]])
        yield f"{title} ({kind['count']:,})" if kind["count"] > 1 else title
        shown = [item for item in kind["items"] if item["path"]][:most_paths]
        for item in shown:
            place = _quote(webhook, item["path"])
            if item["line"]:
                place = Message("{path}, line {line}", path=place, line=item["line"])
            elif item["files"] > 1:
                place = Message("{path} and {count:,} more", path=place, count=item["files"] - 1)
            yield f"  • {_say(webhook, place)}"
            if "text" in item:
                yield f"      “{_quote(webhook, item['text'])}”"
    yield store["url"]


def _digest_section(webhook: Webhook, store: _Json, most_paths: int) -> Iterator[str]:
    yield store["store"]
    if count := sum(store["open"].values()):
        open_items = Message(
            "In the inbox: {count:,}. Of high severity: {high:,}.", count=count, high=store["open"]["high"]
        )
        yield _say(webhook, open_items)
    if store["reviews"]:
        yield _say(webhook, Message("Waiting for review: {count:,}.", count=store["reviews"]))
    if store["files"]:
        totals = Message(
            "Memories changed: {files:,}. Lines: {added:,} added, {changed:,} changed, {removed:,} removed.",
            **{name: store[name] for name in ("files", *_SIGNS)},
        )
        yield _say(webhook, totals)
    if store["truncated"]:
        yield _say(webhook, Message("Lines are counted only in the memories that changed last."))
    for memory in store["memories"][:most_paths]:
        counts = " ".join(f"{sign}{memory[change]:,}" for change, sign in _SIGNS.items() if memory[change])
        yield f"  • {_quote(webhook, memory['path'])}  {counts}".rstrip()
        for line in memory.get("lines", ()):
            yield f"      {_SIGNS[line['change']]} “{_quote(webhook, line['text'])}”"
    yield store["url"]
