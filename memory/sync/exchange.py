"""One round of folder sync: writes a machine's edits, and returns what has changed on the server."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from os.path import commonpath

from django.db import transaction
from django.db.models import Q

from memory.access.roles import Caller, Permission
from memory.access.visibility import NO_PATHS
from memory.core.errors import Forbidden, InvalidInput, LimitExceeded
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.db.locks import LockSpace, locked
from memory.forgetting.synced_copies import last_forgetting, require_no_forgetting_since
from memory.ledger.models import Ref
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, open_view
from memory.ledger.refs import batches_of
from memory.merging.models import ProposedChange, State
from memory.sync.machines import note_sync
from memory.sync.pull import changed_paths, files_at
from memory.sync.push import Push
from memory.sync.rounds import SyncAnswer, SyncRequest
from memory.tasks.sessions.recording import SessionEvent, Sessions
from memory.text.encoding import check_label, sha256
from memory.text.paths import check_path
from memory.text.versions import LAST_VERSION, to_time

_LONGEST_NAME, _MOST_EVENTS = 150, 1000


def sync_folder(ref: Ref, request: SyncRequest, *, by: Caller) -> SyncAnswer:
    """Answer one round of a machine's sync, and record it in the list of machines."""
    answer = _answer(ref, request, by)
    note_sync(ref, request, answer, by=by)
    return answer


def _answer(ref: Ref, request: SyncRequest, by: Caller) -> SyncAnswer:
    """Write the request's edits, and return their results together with the files that the machine must update."""
    by.require(Permission.READ)
    check_label(request.machine, what=Message("The name"), limit=_LONGEST_NAME)
    if (count := max(map(len, (request.edits, request.wanted, request.proposals)))) > LIMITS.changes:
        raise LimitExceeded(
            "The batch has {count:,} changes; the limit is {limit:,}.", count=count, limit=LIMITS.changes
        )
    if len({edit.id for edit in request.edits}) < len(request.edits):
        raise InvalidInput("Two edits have the same id. Give each edit its own.")
    wanted = [check_path(path) for path in request.wanted]
    # A first sync counts the last forgetting as applied, so it must wait for that to finish.
    with locked(LockSpace.FORGETTING, ref.store.id) if request.after is None else nullcontext():
        forgetting = last_forgetting(ref.store)
    with open_view(ref, by) as view:
        prefix = _folder_prefix(view, request.prefix)
        if request.after and not batches_of(ref).filter(data_version=request.after).exists():
            # Receipts and proposals that are newer than the machine's version may have the ids of lost ones.
            then = to_time(min(request.after, LAST_VERSION))
            decided = _decided(ref, request.proposals, by, opened_before=then)
            return SyncAnswer(prefix, last_forgetting(ref.store, then), None, decided=decided)
    must_forget = request.after is not None and request.forgetting != forgetting
    sessions = Sessions(ref, by, request.agent, request.machine)
    refusal = "" if must_forget else _record_events(sessions, request.events, forgetting)
    results = Push(sessions, forgetting).run(request.edits, only_recall=must_forget)
    if must_forget:
        return SyncAnswer(prefix, forgetting, request.after, results)
    if request.agent and (written := [result.revision for result in results if result.revision]):
        sessions.match_late_reads(written)
    with open_view(ref, by) as view:
        edited = [path for result in results if not result.refusal for path in (result.edit.path, result.edit.to)]
        named = {path for path in [*wanted, *edited] if path.startswith(prefix)}
        sent = {r.edit.to: sha256(r.edit.text) for r in results if r.edit.text is not None and not r.refusal}
        files = files_at(view, named | changed_paths(view, prefix, request.after), sent)
        return SyncAnswer(
            prefix, forgetting, view.version, results, files, _decided(ref, request.proposals, by), refusal
        )


def _record_events(sessions: Sessions, events: Sequence[SessionEvent | None], forgetting: int) -> str:
    """Record the events that can be recorded, and return why any others were not."""
    if valid := [event for event in events[:_MOST_EVENTS] if event]:
        try:
            with transaction.atomic():
                sessions.record(valid)
                # A forgetting's receipt needs the lock that `record` took. So it is seen here, or it sees these events.
                require_no_forgetting_since(sessions.ref.store, forgetting)
        except Forbidden as error:
            return error.detail
    if len(valid) == len(events):
        return ""
    return Message(
        "Events that were not recorded, because they are malformed or come after the first {limit:,}: {count:,}.",
        limit=_MOST_EVENTS,
        count=len(events) - len(valid),
    )


def _folder_prefix(view: View, asked: str | None) -> str:
    """Return the prefix of the folder that was asked for, or else of the deepest one that has all the visible paths."""
    if asked is None:
        shared = commonpath(view.visibility.prefixes)
        return shared and f"{shared}/"
    prefix = asked and Speller.of(view).prefix(check_path(asked.removesuffix("/")) + "/", deleted=True)
    if view.visibility.narrow(prefix) == NO_PATHS:
        raise Forbidden("This token can read nothing under {prefix}.", prefix=prefix)
    return prefix


def _decided(ref: Ref, ids: Sequence[int], by: Caller, opened_before: datetime | None = None) -> dict[int, str]:
    """Return the states of those proposals that are not open. One that the caller can't see is "unknown"."""
    if not ids:
        return {}
    held = Q(proposal__target=ref.branch_id, proposal__in=ids, proposal__held=True)
    held &= Q(proposal__created_at__lt=opened_before) if opened_before else Q()
    states = dict(ProposedChange.objects.filter(by.visibility.q(), held).values_list("proposal", "proposal__state"))
    return {key: state for key in ids if (state := states.get(key, "unknown")) != State.OPEN}
