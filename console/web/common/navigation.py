"""The sections in the header, and the tabs of each section."""

from typing import NamedTuple

from django.utils.translation import gettext_lazy as _

from console.web.common.context import StoreContext, ViewContext
from console.web.common.usage import Feature
from console.web.forms.fields import Label
from memory.access.roles import Permission


class _Tab(NamedTuple):
    url_name: str
    label: Label
    needs: Permission = Permission.READ
    whole_store: bool = False
    """Whether to hide it from a user who is restricted to folders, although `needs` would allow it."""
    feature: Feature | None = None
    """What the tab lists, if a store may well have none of it."""


class Link(NamedTuple):
    name: str
    label: Label
    url: str
    current: bool
    summary: Label = ""
    """What a section under "More" contains."""


class Sections(NamedTuple):
    """The header's links."""

    everyday: list[Link]
    more: list[Link]
    """The sections that the store does not use, which are in a menu."""
    administration: list[Link]


_LOG, _CHAIN = _Tab("audit", _("Log"), Permission.AUDIT), _Tab("chain", _("Integrity"), Permission.AUDIT)
_TOKENS = _Tab("tokens", _("Tokens"), Permission.ADMINISTER)
_NOTICES = _Tab("notices", _("Notices"), Permission.MANAGE)
_OF_A_STORE = {
    "overview": (_("Overview"), [_Tab("overview", "")]),
    "inbox": (_("Inbox"), [_Tab("inbox", "")]),
    "digest": (_("Digest"), [_Tab("digest", "")]),
    "files": (_("Files"), [_Tab("files", "")]),
    "changes": (
        _("Changes"),
        [
            _Tab("changes", _("Batches")),
            _Tab("compare", _("Compare")),
            _Tab("phrase", _("Trace a phrase")),
            _Tab("writings", _("Describe a change")),
            _Tab("rollback", _("Roll back"), Permission.RESTORE, whole_store=True),
            _Tab("tags", _("Tags"), whole_store=True),
        ],
    ),
    "search": (_("Search"), [_Tab("search", "")]),
    "tasks": (
        _("Tasks"),
        [
            _Tab("tasks", _("Tasks and sessions"), feature=Feature.TASKS),
            _Tab("machines", _("Machines"), feature=Feature.MACHINES),
            _Tab("experiments", _("Experiments"), feature=Feature.EXPERIMENTS),
        ],
    ),
    "reviews": (
        _("Reviews"),
        [
            _Tab("reviews", _("Proposals"), feature=Feature.PROPOSALS),
            _Tab("branches", _("Branches"), whole_store=True, feature=Feature.BRANCHES),
        ],
    ),
    "releases": (
        _("Releases"),
        [
            _Tab("releases", _("Candidates"), Permission.READ_CANDIDATES, feature=Feature.SCHEMA),
            _Tab("trace", _("Traces"), whole_store=True, feature=Feature.TRACES),
        ],
    ),
    "audit": (_("Audit"), [_LOG, _Tab("report", _("What the agent knew")), _CHAIN]),
    "settings": (
        _("Settings"),
        [
            _Tab("settings", _("General"), Permission.MANAGE),
            _Tab("roles", _("Roles"), Permission.ADMINISTER),
            _TOKENS,
            _NOTICES,
            _Tab("webhooks", _("Webhooks"), Permission.MANAGE),
            _Tab("maintenance", _("Maintenance"), Permission.MANAGE),
            _Tab("forget", _("Forgetting"), Permission.FORGET),
        ],
    ),
}
_SUMMARIES = {
    "tasks": _("Agents’ sessions, machines and experiments"),
    "reviews": _("Proposals and branches"),
    "releases": _("Schemas and their release candidates"),
}
_ADMINISTRATION = ("audit", "settings")
_ALWAYS_IN_THE_PRESENT = ("inbox", "reviews", "releases", "settings")
_OF_THE_SERVER = {
    "stores": (_("Stores"), [_Tab("all_stores", "")]),
    "digest": (_("Digest"), [_Tab("all_digests", "")]),
    "search": (_("Search"), [_Tab("search_all", "")]),
    "audit": (_("Audit"), [_LOG, _CHAIN]),
    "settings": (_("Settings"), [_Tab("users", _("Users"), Permission.ADMINISTER), _TOKENS, _NOTICES]),
}


def _allowed_tabs(page: ViewContext, tabs: list[_Tab]) -> list[_Tab]:
    if not page.own_store:
        return [tab for tab in tabs if page.owns_server or tab.needs == Permission.READ]
    may, confined = page.may_use, page.caller.confined
    return [tab for tab in tabs if may(tab.needs) and not (tab.whole_store and confined)]


def _is_used(page: ViewContext, tab: _Tab) -> bool:
    return tab.feature is None or (isinstance(page, StoreContext) and tab.feature in page.features)


def sections(page: ViewContext) -> Sections:
    """Return the header's links. Each leads to the first tab that the user may open, preferring one that is used."""
    links = Sections([], [], [])
    for name, (label, tabs) in (_OF_A_STORE if page.own_store else _OF_THE_SERVER).items():
        if not (allowed := _allowed_tabs(page, tabs)):
            continue
        used = [tab for tab in allowed if _is_used(page, tab)]
        query = {"data_version": None} if name in _ALWAYS_IN_THE_PRESENT else {}
        link = Link(name, label, page.link((used or allowed)[0].url_name, **query), name == page.section)
        if name in _ADMINISTRATION:
            links.administration.append(link)
        elif used or link.current:
            links.everyday.append(link)
        else:
            links.more.append(link._replace(summary=_SUMMARIES[name]))
    return links


def section_tabs(page: ViewContext) -> list[Link]:
    _label, tabs = (_OF_A_STORE if page.own_store else _OF_THE_SERVER)[page.section]
    current = page.request.resolver_match.url_name if page.request.resolver_match else ""
    return [Link(name, label, page.link(name), name == current) for name, label, *_rest in _allowed_tabs(page, tabs)]
