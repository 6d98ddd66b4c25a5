"""Template tags and filters."""

import math
import re
import shlex
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from console.web.common.context import StoreContext, ViewContext
from console.web.common.diff_html import source_line, split_rows, unified_rows
from console.web.common.inbox_rows import Row
from console.web.common.labels import NAMES, actor_name, files_phrase, local, name_of
from console.web.common.line_html import paragraphs
from console.web.common.navigation import section_tabs, sections
from console.web.common.stored_messages import stored_message
from memory.access.audit import Action
from memory.access.roles import ActorKind, Source
from memory.core.messages import translated
from memory.digest.digest import Digest
from memory.digest.files import FileLines
from memory.ledger.authors import author_of
from memory.ledger.models import SEVERITIES, Batch, Revision, Severity, Store
from memory.merging.models import Decider, ProposedChange
from memory.merging.suspicious_writes import translatable_reason
from memory.text import versions
from memory.text.checks.masking import safe_to_show
from memory.text.comparison import Comparison
from memory.text.paths import folders_of
from memory.text.terms import mark_matches

register = template.Library()

_NEIGHBOURS = 4
_KANA, _HANGUL, _HAN = (re.compile(f"[{r}]") for r in ("\u3040-\u30ff", "\uac00-\ud7af", "\u4e00-\u9fff"))


register.filter(actor_name)
register.filter(stored_message)
register.filter(files_phrase)
register.filter(local)
register.filter("named", name_of)
register.filter(sections)
register.filter(section_tabs)
register.filter(source_line)
register.filter(paragraphs)
register.filter(unified_rows)
register.filter(split_rows)
register.filter("shell_word", shlex.quote)


@register.filter
def sync_command(page: StoreContext) -> str:
    """Return the command that syncs a folder with the store. A restricted user gets a folder that they may write."""
    writable = page.caller.writable.prefixes
    prefix = [f"--prefix={writable[0]}"] if any(writable) else []
    return shlex.join(["pastview-client", "sync", "DIR", "--store", page.store.name, *prefix])


@register.simple_tag(takes_context=True)
def link(context: template.Context, url_name: str, *arguments: object, **query: object) -> str:
    page: ViewContext = context["page"]
    return page.link(url_name, *arguments, **query)


@register.simple_tag(takes_context=True)
def store_link(context: template.Context, store: Store, url_name: str, *arguments: Any, **query: object) -> str:
    """Return the URL of a page of `store`, from any page. The last argument may be a dict of query parameters."""
    page: ViewContext = context["page"]
    if arguments and isinstance(arguments[-1], dict):
        arguments, query = arguments[:-1], arguments[-1] | query
    return page.link(url_name, *([] if page.own_store else [store.name]), *arguments, **query)


@register.simple_tag(takes_context=True)
def change_link(context: template.Context, digest: Digest, file: FileLines) -> str:
    """Return the URL of the page that best shows how a memory changed over a digest's period."""
    view, old = digest.view, max(digest.since, file.old_version or 0)
    if file.op == "delete" or (file.gap == "erased" and not file.lines):
        return store_link(context, view.store, "batch", file.data_version)
    past = {"data_version": view.version} if view.version < view.head else {}
    if file.op == "create":
        return store_link(context, view.store, "memory", past, path=file.path)
    return store_link(context, view.store, "diff", past, path=file.path, old=old, new=view.version)


@register.simple_tag(takes_context=True)
def page_link(context: template.Context, cursor: str, value: str = "") -> str:
    """Return the current query with the parameter `cursor` set to `value`, or the URL without it if that is empty."""
    request = context["request"]
    query = request.GET.copy()
    query.setlist(cursor, [value] if value else [])
    return f"?{query.urlencode()}" if query.urlencode() else str(request.path)


@register.filter
def names(kind: str) -> Any:
    return NAMES[kind].items()


@register.filter
def lookup(mapping: dict[Any, Any] | str, key: Any) -> Any:
    """Return the value for `key`, or None. A variable that the page lacks arrives here as an empty string."""
    return mapping.get(key) if isinstance(mapping, dict) else None


@register.filter
def as_time(moment: int | datetime) -> datetime:
    """Return a version or a time as a time in the viewer's zone."""
    return timezone.localtime(versions.to_time(moment) if isinstance(moment, int) else moment)


@register.filter
def iso(moment: int | datetime) -> str:
    return versions.to_iso(moment if isinstance(moment, int) else versions.from_time(moment))


@register.filter
def when(moment: int | datetime, parts: str = "%Y-%m-%d %H:%M:%S") -> SafeString:
    time = as_time(moment)
    return format_html(
        '<time datetime="{}">{} <span class="zone">{}</span></time>', iso(moment), f"{time:{parts}}", _zone_of(time)
    )


def _zone_of(time: datetime) -> str:
    """Return the zone as an offset, since names such as CST are ambiguous."""
    offset = f"{time:%z}"
    return f"UTC{offset[0]}{int(offset[1:3])}:{offset[3:5]}".removesuffix(":00").removesuffix("+0")


@register.filter
def stated_time(text: str) -> str:
    """Format an ISO time that a writer sent, as `when` does. Any other text is returned unchanged."""
    try:
        return when(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        return text


@register.filter
def is_web_address(text: str) -> bool:
    """Return whether untrusted text may be the target of a link."""
    return text.isprintable() and bool(re.fullmatch(r"https?://[^\s/\\]\S*", text, re.IGNORECASE | re.ASCII))


@register.filter
def clock(moment: int | datetime) -> SafeString:
    return when(moment, "%H:%M:%S")


@register.filter
def minute(moment: int | datetime) -> SafeString:
    return when(moment, "%Y-%m-%d %H:%M")


register.filter(safe_to_show)


@register.filter
def severity_of(kind: str) -> Severity:
    return SEVERITIES[kind]


@register.filter
def for_input(moment: int | datetime) -> str:
    time = as_time(moment)
    return f"{time:%Y-%m-%d %H:%M:%S} {_zone_of(time)}"


@register.filter
def message_of(batch: Batch, page: ViewContext) -> str:
    if batch.action == Action.FIRST_SCAN:
        return _("Imported from history blocks") if batch.source == Source.IMPORT else _("First scan")
    if batch.action == Action.UPGRADE:
        return _("Upgrade legacy files")
    fallback = _("Changed on disk") if batch.actor_kind == ActorKind.OUTSIDE else _("No message")
    message = page.message_of(batch)
    if batch.message and not message:
        return _("A change that also concerns other folders")
    return Truncator(stored_message(message.strip().partition("\n")[0])).chars(140) or fallback


@register.filter
def whole_message(batch: Batch, page: ViewContext) -> str:
    return page.message_of(batch)


@register.filter
def if_readable(path: str, page: ViewContext) -> str:
    """Return the path, or "" if the user can't see it."""
    return path if page.caller.visibility.allows(path) else ""


@register.filter
def is_writable(path: str, page: ViewContext) -> bool:
    return page.caller.writable.allows(path)


@register.filter
def writable_below(prefix: str, page: ViewContext) -> tuple[str, ...]:
    """Return the prefixes of the paths under `prefix` that the user may change."""
    return page.caller.writable.narrow(prefix).prefixes


@register.filter
def sample_paths(rows: list[Row]) -> list[str]:
    """Return the distinct paths that rows of the inbox are about."""
    paths = (row.summary.paths if row.summary else [line.revision.path for line in row.excerpts] for row in rows)
    return list(dict.fromkeys(own[0] for own in paths if own))


@register.filter
def byline(change: Batch | Revision) -> SafeString:
    """Return who wrote a change, together with who approved or merged it, or else with its source."""
    author, batch = author_of(change), change if isinstance(change, Batch) else change.batch
    name = actor_name(author.name)
    if author.approved_by:
        return format_html(
            _("<strong>{actor}</strong>, approved by {reviewer}"), actor=name, reviewer=author.approved_by
        )
    if author.name != batch.actor:
        return format_html(_("<strong>{actor}</strong>, merged by {merger}"), actor=name, merger=batch.actor)
    return via(name, batch.source)


@register.filter
def via(actor: str, source: str) -> SafeString:
    """Return an actor's name with the channel that they used, such as "ada via command"."""
    return format_html(_("<strong>{actor}</strong> via {source}"), actor=actor, source=name_of(source, "source"))


@register.filter
def reason_of(change: ProposedChange) -> str:
    """Return the reason for a merge decision, translated unless the model wrote it."""
    if change.decided_by == Decider.MODEL or not change.reason:
        return change.reason
    return translated(translatable_reason(change.reason), _)


@register.filter
def percent(share: float) -> str:
    return f"{share:.0%}"


@register.filter
def confidence(probability: float) -> str:
    """Return a percentage that is rounded down, so that 99.99% is not shown as 100%."""
    return f"{math.floor(round(probability * 1000, 6)) / 10:g}%"


@register.filter
def figure(figures: dict[str, Any], name: str) -> str:
    """Return an ablation's mean or, with its sign, a difference. Pass rates are in percent or percentage points."""
    value, is_mean = figures[name], name.startswith("mean")
    if figures["scored"]:
        return f"{value:,.4g}" if is_mean else f"{value:+,.4g}"
    return percent(value) if is_mean else f"{value * 100:+.1f}".removesuffix(".0")


@register.filter
def basename(path: str) -> str:
    return path.removesuffix("/").rpartition("/")[2]


@register.filter
def below(path: str, prefix: str) -> str:
    return path.removeprefix(prefix)


@register.filter
def crumbs(path: str) -> list[str]:
    """Return the folders above a file or a folder, as prefixes."""
    return [f"{folder}/" for folder in folders_of(path.removesuffix("/"))]


@register.filter
def language(text: str) -> str:
    """Guess a text's language for the `lang` attribute, by which browsers choose Chinese or Japanese glyphs."""
    scripts = ((_KANA, "ja"), (_HANGUL, "ko"), (_HAN, "zh-Hans"))
    return next((code for script, code in scripts if script.search(text[:2000])), "en")


@register.filter
def highlight(text: str, query: str) -> SafeString:
    return _marked(mark_matches(text, query))


@register.filter
def highlight_words(text: str, words: str | None) -> SafeString:
    pattern = "|".join(map(re.escape, sorted((words or "").split(), key=len, reverse=True)))
    parts = re.split(f"({pattern})", text, flags=re.IGNORECASE) if pattern else [text]
    return _marked((part, index % 2 == 1) for index, part in enumerate(parts))


def _marked(spans: Iterable[tuple[str, bool]]) -> SafeString:
    return format_html_join("", "{}", ([format_html("<mark>{}</mark>", part) if hit else part] for part, hit in spans))


@register.filter
def diff_language(comparison: Comparison) -> str:
    return language("".join(line.text for section in comparison.sections[:3] for line in section.lines[:30]))


@register.filter
def around(items: list[Any], middle: Any) -> list[Any]:
    """Return the item `middle` with its nearest neighbours."""
    index = items.index(middle)
    return items[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]


@register.filter
def entries(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    return list(mapping.items())


@register.filter
def pairs(mapping: dict[str, Any] | str) -> list[str]:
    """Return a `name=value` string for each item. A template can't call `.items` if a key has that name."""
    return [f"{name}={value}" for name, value in mapping.items()] if isinstance(mapping, dict) else []
