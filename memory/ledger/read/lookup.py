"""Reads one live memory with a single statement, which needs no transaction because it is its own snapshot."""

from memory.access.roles import Caller
from memory.ledger import coverage
from memory.ledger.models import Ref, Revision
from memory.ledger.read import queries
from memory.ledger.read.content import LONGEST_SEGMENT, diff_text, rebuild_text
from memory.ledger.read.views import View, ViewRequest, asked_version, require_readable, resolve_view
from memory.text.format.delta_chain import Delta
from memory.text.paths import check_path


def look_up(ref: Ref, caller: Caller, request: ViewRequest, path: str) -> tuple[View, Revision, bytes] | None:
    """Return what `open_view`, `find_memory` and `text_of` would, or None if this is not the common case.

    The common case is a live memory on main, at exactly this path. In any other case, call those functions, which
    also raise the errors for a missing memory.
    """
    if ref.branch or request.at is not None:
        return None
    require_readable(ref, caller)
    asked = asked_version(ref, request)
    if not caller.visibility.allows(check_path(path)):
        return None
    if not (found := queries.lookup(ref, caller.visibility, asked, coverage.heard_since(), path, LONGEST_SEGMENT)):
        return None
    view, revision = resolve_view(ref, caller, request, found.head_and_moment), found.revision
    if revision.deleted or (revision.legacy and not view.include_legacy):
        return None
    view.creations[revision.memory_id] = found.creation
    deltas = [Delta(digest, diff_text(diff)) for digest, diff in found.deltas]
    return view, revision, rebuild_text(revision, found.full_text, deltas)
