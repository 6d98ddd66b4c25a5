"""The tabs of the header, and of each section."""

from typing import NamedTuple

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from console.web.common.context import ViewContext
from memory.access.roles import Permission


class _Tab(NamedTuple):
    url_name: str
    label: str | Promise
    needs: Permission = Permission.READ


class Tab(NamedTuple):
    name: str
    label: str | Promise
    url: str
    current: bool


_LOG, _CHAIN = _Tab("audit", _("Log"), Permission.AUDIT), _Tab("chain", _("Integrity"), Permission.AUDIT)
_TOKENS = _Tab("tokens", _("Tokens"), Permission.ADMINISTER)
_OF_A_STORE = {
    "overview": (_("Overview"), [_Tab("overview", "")]),
    "files": (_("Files"), [_Tab("files", "")]),
    "changes": (
        _("Changes"),
        [
            _Tab("changes", _("Batches")),
            _Tab("compare", _("Compare")),
            _Tab("phrase", _("Trace a phrase")),
            _Tab("writings", _("Describe a change")),
            _Tab("rollback", _("Roll back"), Permission.RESTORE),
            _Tab("tags", _("Tags")),
        ],
    ),
    "search": (_("Search"), [_Tab("search", "")]),
    "tasks": (_("Tasks"), [_Tab("tasks", "")]),
    "reviews": (_("Reviews"), [_Tab("reviews", _("Proposals")), _Tab("branches", _("Branches"))]),
    "releases": (
        _("Releases"),
        [_Tab("releases", _("Candidates"), Permission.READ_CANDIDATES), _Tab("trace", _("Traces"))],
    ),
    "audit": (_("Audit"), [_LOG, _Tab("report", _("What the agent knew")), _CHAIN]),
    "settings": (
        _("Settings"),
        [
            _Tab("settings", _("General"), Permission.MANAGE),
            _Tab("roles", _("Roles"), Permission.ADMINISTER),
            _TOKENS,
            _Tab("webhooks", _("Webhooks"), Permission.MANAGE),
            _Tab("maintenance", _("Maintenance"), Permission.MANAGE),
            _Tab("forget", _("Forgetting"), Permission.FORGET),
        ],
    ),
}
_OF_THE_SERVER = {
    "stores": (_("Stores"), [_Tab("all_stores", "")]),
    "audit": (_("Audit"), [_LOG, _CHAIN]),
    "settings": (_("Settings"), [_Tab("users", _("Users"), Permission.ADMINISTER), _TOKENS]),
}


def _open_tabs(page: ViewContext, tabs: list[_Tab]) -> list[_Tab]:
    return [tab for tab in tabs if (page.caller.may(tab.needs) if page.own_store else page.owns_server)]


def sections(page: ViewContext) -> list[Tab]:
    found = []
    for name, (label, tabs) in (_OF_A_STORE if page.own_store else _OF_THE_SERVER).items():
        for first in _open_tabs(page, tabs)[:1]:
            url = (
                page.link(first.url_name, data_version=None)
                if name in ("reviews", "releases", "settings")
                else page.link(first.url_name)
            )
            found.append(Tab(name, label, url, name == page.section))
    return found


def section_tabs(page: ViewContext) -> list[Tab]:
    _label, tabs = (_OF_A_STORE if page.own_store else _OF_THE_SERVER)[page.section]
    here = page.request.resolver_match.url_name if page.request.resolver_match else ""
    return [
        Tab(tab.url_name, tab.label, page.link(tab.url_name), tab.url_name == here) for tab in _open_tabs(page, tabs)
    ]
