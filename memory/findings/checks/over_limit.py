"""Reports the files of which an agent loads only a part."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet

from memory.core.messages import Message
from memory.findings.changes import Change, load_texts
from memory.findings.folders import folder_digests, synced_folders
from memory.findings.registry import Check, Hit, register
from memory.ledger.models import Alert, FindingKind, Revision, Store
from memory.ledger.read.views import View, whole_view
from memory.text.checks import over_limit
from memory.text.checks.over_limit import CLAUDE_CODE, INDEX_FILE, OPENCLAW, OPENCLAW_FILES, Cut

_DETAILS = {
    "claude_code_lines": Message("Claude Code loads only the first {limit:,} lines of this file."),
    "claude_code_characters": Message("Claude Code loads only the first {limit:,} characters of this file."),
    "openclaw_file": Message("OpenClaw loads only {limit:,} characters of this file, and drops the middle."),
    "openclaw_total": Message(
        "OpenClaw loads only {limit:,} characters of all its files together, and drops the middle of this one."
    ),
}


@register
class OverLimit(Check):
    name = "over_limit"
    kinds = (FindingKind.OVER_LIMIT,)

    def find(self, store: Store, changes: Sequence[Change]) -> Iterable[Hit]:
        loaded = [change for change in changes if _may_be_loaded(change.path)]
        folders = synced_folders([store])[store.id] if loaded else {}
        for change in loaded:
            if cut := _cut(whole_view(store.main), change.path, change.text, folders):
                yield Hit(change, FindingKind.OVER_LIMIT, cut.line, cut.rule, key="", reference=cut.limit)

    def describe(self, finding: Alert) -> str:
        return describe_limit(finding.rule, finding.reference or 0)

    def index(self, store: Store, heads: Sequence[Change]) -> Iterable[int]:
        """Return the other files of the same workspaces, since OpenClaw has one limit for all of them."""
        paths = filter(_may_be_loaded, (path for head in heads for path in (head.path, head.revision.former_path)))
        siblings = {sibling for path in paths for sibling in _workspace_of(path)}
        return whole_view(store.main).memories().filter(path__in=siblings).values_list("memory", flat=True)

    def checkpoints(self, stores: Collection[Store]) -> dict[int, str]:
        return folder_digests(stores)

    def outdated(self, store: Store, checkpoint: str) -> QuerySet[Revision]:
        named = reduce(or_, (Q(path=name) | Q(path__endswith=f"/{name}") for name in OPENCLAW_FILES))
        return whole_view(store.main).memories().filter(named)


def describe_limit(rule: str, limit: int) -> str:
    return Message(_DETAILS[rule], limit=limit)


def cut_of(view: View, revision: Revision, text: str) -> Cut | None:
    """Return where an agent cuts a revision with this text, or None if it loads the whole file or does not load it."""
    if revision.deleted or not _may_be_loaded(revision.path):
        return None
    return _cut(view, revision.path, text, synced_folders([view.store])[view.store.id])


def _cut(view: View, path: str, text: str, folders: dict[str, set[str]]) -> Cut | None:
    """Return the cut of the folder's agent. Without a connected agent, the file's name decides."""
    name = posixpath.basename(path)
    agents = folders.get(path.removesuffix(name))
    # An agent loads only the files at the top of its folder.
    if not agents and any(path.startswith(prefix) for prefix, connected in folders.items() if connected):
        return None
    if name == INDEX_FILE and (not agents or CLAUDE_CODE in agents) and (cut := over_limit.claude_code_cut(text)):
        return cut
    if agents and OPENCLAW not in agents:
        return None
    others = load_texts(view.store, view.memories().filter(path__in=_workspace_of(path)).exclude(path=path))
    texts = {posixpath.basename(other.path): other.text for other in others.values()} | {name: text}
    # Other agents also use these two names, so they alone don't make the folder an OpenClaw workspace.
    is_workspace = agents or texts.keys() - {INDEX_FILE, "AGENTS.md"}
    return over_limit.openclaw_cuts(texts).get(name) if is_workspace else None


def _may_be_loaded(path: str) -> bool:
    return posixpath.basename(path) in OPENCLAW_FILES


def _workspace_of(path: str) -> list[str]:
    """Return the paths of all files that OpenClaw would load from this path's folder."""
    return [posixpath.join(posixpath.dirname(path), name) for name in OPENCLAW_FILES]
