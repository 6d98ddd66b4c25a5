"""Writes the edits that a machine made in its folder. Each is a stale write, and is applied at most once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from django.db import IntegrityError

from memory.access.roles import Permission
from memory.core.errors import Conflict, Forbidden, InvalidInput, LimitExceeded, NotFound, Unavailable
from memory.forgetting.synced_copies import require_no_forgetting_since
from memory.ledger.models import Erasure, Revision
from memory.ledger.read.content import readable_texts
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.ledger.write.idempotency import IdempotencyKey
from memory.ledger.write.provenance import Origin
from memory.ledger.write.requests import ChangeRequest, checked_paths, respelled
from memory.merging.inputs import MergeInput
from memory.merging.models import ProposedChange, State
from memory.merging.submit import Submission, WriteOutcome
from memory.merging.suspicious_writes import why_suspicious
from memory.sync.pull import named_revisions
from memory.tasks.sessions.recording import Sessions, record_write, storable_name
from memory.text.encoding import sha256
from memory.text.merge.lines import common_lines

_REFUSALS = (Conflict, Forbidden, InvalidInput, LimitExceeded, NotFound)


@dataclass(frozen=True)
class LocalEdit:
    """A change to one file in a machine's folder."""

    id: str
    """Chosen by the machine. An edit that is sent again with the same id is not written again."""
    path: str
    to: str
    """The same as `path`, unless the file was renamed."""
    base: bytes | None
    """The text that the edit started from, or None for a new file. It need not be a revision's text."""
    text: bytes | None
    """None for a delete."""
    memory: UUID | None
    version: int | None
    """With `memory`, the revision that the machine last knew for this file."""
    edited_at: datetime | None
    session: str = ""
    """The id of the agent's session that made the edit, or empty if it can't be tied to one."""
    call: str = ""
    """The id of that session's tool call."""


@dataclass(frozen=True)
class EditResult:
    edit: LocalEdit
    refusal: str = ""
    """Why the edit can't be written. If it is empty, the machine takes the text that it sent as its new base."""
    revision: Revision | None = None
    """The memory's revision just after the write."""
    change: ProposedChange | None = None
    """The record of the sent text, if it was merged or held for review."""
    forgotten: bool = False
    """The text is a copy of one that was forgotten, so it was not written."""


@dataclass(frozen=True)
class _Write:
    edit: LocalEdit
    request: ChangeRequest
    proposed: MergeInput
    key: IdempotencyKey
    plain: bool
    """It seems to need neither a merge nor a review, so it can share a batch with others."""


class Push:
    """One request's edits. An edit that is refused or held for review does not stop the others."""

    def __init__(self, sessions: Sessions, forgetting: int) -> None:
        self._ref, self._by, self._machine = sessions.ref, sessions.by, sessions.machine
        self._sessions, self._forgetting = sessions, forgetting
        self._results: list[EditResult] = []

    def run(self, edits: Sequence[LocalEdit], *, only_recall: bool) -> list[EditResult]:
        """Write the edits, and return their results. With `only_recall`, return only those of edits written before."""
        requests, recalled = [], defaultdict(list)
        for edit, earlier in zip(edits, IdempotencyKey.earlier_of(list(map(self._key, edits))), strict=True):
            if earlier:
                recalled[earlier.data_version, earlier.made].append((edit, earlier))
            elif not only_recall:
                with self._refusing(edit):
                    requests.append((edit, self._request(edit)))
        for batch in recalled.values():
            self._record_results([edit for edit, _ in batch], WriteOutcome.recalled(batch[0][1]))
        for writes in _in_batches(self._prepare_all(requests) if requests else []):
            self._write(writes)
        return self._results

    def _key(self, edit: LocalEdit) -> IdempotencyKey:
        return IdempotencyKey(self._ref.store, self._by, f"folder-sync:{edit.id}", lambda: self._ref.branch_id)

    @contextmanager
    def _refusing(self, edit: LocalEdit) -> Iterator[None]:
        """Record a refusal that the block raises as the edit's result."""
        try:
            yield
        except _REFUSALS as error:
            self._results.append(EditResult(edit, error.detail))

    def _prepare_all(self, requests: Sequence[tuple[LocalEdit, ChangeRequest]]) -> list[_Write]:
        """Return the edits' writes. For an edit that has nothing to write, record the result instead."""
        edits, writes = [edit for edit, _ in requests], []
        with open_view(self._ref, self._by) as view:
            forgotten = _forgotten_texts(view, [edit.text for edit in edits if edit.text and edit.text != edit.base])
            known = _known_revisions(view, edits)
            latest = latest_in(view, [revision.memory_id for revision in known.values()])
            paths = [path for _, request in requests for path in request.paths] + [r.path for r in latest.values()]
            live = {head.path: head for head in view.memories().filter(path__in=paths)}
            for edit, request in requests:
                if edit.text in forgotten and edit.text != edit.base:
                    self._results.append(EditResult(edit, forgotten=True))
                    continue
                revision = known.get(edit.id)
                head = revision and latest.get(revision.memory_id)
                with self._refusing(edit):
                    if head and not head.deleted and request.op != "rename":
                        # The old path is not stored with the write, since it may contain a phrase that was forgotten.
                        request = replace(request, path=head.path)
                        checked_paths([request], self._by)
                    writes.append(self._prepare(view, edit, request, revision, live))
        return writes

    def _prepare(
        self, view: View, edit: LocalEdit, request: ChangeRequest, known: Revision | None, live: Mapping[str, Revision]
    ) -> _Write:
        """Return an edit's write. `known` is the revision that it started from, and `live` has the heads by path."""
        head, to = live.get(request.path), request.to or request.path
        memory_id, base = known.memory_id if known else None, edit.base
        if base is None and head and edit.text is not None:
            memory_id, base = head.memory_id, _shared_base(view, head, edit, edit.text)
        version = known.data_version if known else view.version
        proposed = MergeInput(request.path, to, memory_id, version, base, edit.text, request.origin)
        unchanged = (head and (head.memory_id, head.sha256)) == (None if base is None else (memory_id, sha256(base)))
        protected = not self._ref.branch and self._ref.store.protection.covers(request.paths, [base, edit.text])
        plain = unchanged and not protected and request.to not in live
        plain = plain and not why_suspicious(self._ref, [base], edit.text)
        return _Write(edit, request, proposed, self._key(edit), plain)

    def _request(self, edit: LocalEdit) -> ChangeRequest:
        self._by.require(Permission.WRITE)
        source = {"machine": self._machine}
        source |= {"edited_at": edit.edited_at.isoformat(timespec="milliseconds")} if edit.edited_at else {}
        source |= {"conversation": storable_name(edit.session)} if edit.session else {}
        request = ChangeRequest("put", edit.path, edit.text or b"", origin=Origin(source))
        if edit.text is None:
            request = replace(request, op="delete")
        elif edit.to != edit.path:
            request = replace(request, op="rename", to=edit.to)
        [request] = respelled([request], Speller(self._ref, self._by.visibility))
        checked_paths([request], self._by)
        return request

    def _write(self, writes: Sequence[_Write]) -> None:
        """Write the edits as one batch. If that is refused, halve it until the edits that are at fault are alone."""
        first, keys = writes[0].edit, [write.key for write in writes]
        message = self._message(first)
        task = self._sessions.task(first.session, first.edited_at) if first.session else None

        def remember(outcome: WriteOutcome) -> None:
            require_no_forgetting_since(self._ref.store, self._forgetting)
            if task:
                record_write(task, message, outcome, call=first.call, at=first.edited_at)
            IdempotencyKey.keep_all(keys, outcome.data_version, outcome.proposal.id if outcome.proposal else None)

        inputs, requests = {w.proposed.path: w.proposed for w in writes}, [write.request for write in writes]
        # The batch needs no key of its own, since `remember` stores one for each edit.
        no_key = IdempotencyKey(self._ref.store, self._by, None, lambda: None)
        submission = Submission(
            self._ref,
            self._by,
            message,
            no_key,
            inputs,
            requests,
            task_id=task.id if task else None,
            on_commit=remember,
        )
        try:
            self._record_results([write.edit for write in writes], submission.run())
        except IntegrityError as error:
            if any(IdempotencyKey.earlier_of(keys)):
                raise Unavailable("An earlier request is still writing these edits. Try again.") from error
            raise
        except _REFUSALS as error:
            if len(writes) == 1:
                self._results.append(EditResult(writes[0].edit, error.detail))
            else:
                self._write(writes[: len(writes) // 2])
                self._write(writes[len(writes) // 2 :])

    def _message(self, edit: LocalEdit) -> str:
        if edit.session:
            return f"Session on {self._machine}"
        return f"Sync from {self._machine}" + (", not tied to a session" if self._sessions.agent else "")

    def _record_results(self, edits: Sequence[LocalEdit], outcome: WriteOutcome) -> None:
        """Record, for each edit, which revision or proposed change now stands for the text that was sent."""
        changes = list(outcome.proposal.changes.defer("base", "text")) if outcome.proposal else []
        with open_view(self._ref, self._by, ViewRequest(outcome.data_version, include_legacy=True)) as view:
            stored = Speller.of(view).paths_to_write([edit.to for edit in edits], deleted=True)
            live = view.memories()
            by_uid = {r.memory.uid: r for r in live.filter(memory__uid__in=_uids(edits)).select_related("memory")}
            by_path = {r.path: r for r in live.filter(path__in=stored.values()).select_related("memory")}
        # The only change of a proposal belongs to the only edit, even if forgetting has changed its path.
        only_change = changes[0] if outcome.needs_review and len(changes) == len(edits) == 1 else None
        for edit in edits:
            revision = (edit.memory and by_uid.get(edit.memory)) or by_path.get(stored[edit.to])
            path = stored[edit.to]
            matching = (c for c in changes if c.to == path or (revision and c.memory_id == revision.memory_id))
            self._results.append(EditResult(edit, revision=revision, change=next(matching, only_change)))


def is_held(change: ProposedChange | None) -> bool:
    """Return whether the change waits for review."""
    return change is not None and change.proposal.state == State.OPEN


def _in_batches(writes: Sequence[_Write]) -> list[list[_Write]]:
    """Group the plain writes of each tool call into one batch. Every other write gets a batch of its own."""
    uses = Counter(path for write in writes for path in write.request.paths)
    # A batch has one task and one step, so it never mixes sessions or tool calls.
    by_call, alone = defaultdict(list), []
    for write in writes:
        if write.plain and all(uses[path] == 1 for path in write.request.paths):
            by_call[write.edit.session, write.edit.session and write.edit.call].append(write)
        else:
            alone.append([write])
    return [*by_call.values(), *alone]


def _uids(edits: Sequence[LocalEdit]) -> list[UUID]:
    return [edit.memory for edit in edits if edit.memory]


def _known_revisions(view: View, edits: Sequence[LocalEdit]) -> dict[str, Revision]:
    """Return the revisions that the edits started from, by the edits' ids. A new file has none."""
    based = [edit for edit in edits if edit.base is not None]
    revisions = named_revisions(view, [(edit.memory, edit.version) for edit in based])
    return {edit.id: revision for edit in based if (revision := revisions.get((edit.memory, edit.version)))}


def _forgotten_texts(view: View, texts: Sequence[bytes]) -> set[bytes]:
    """Return those texts that are exactly that of a forgotten revision, and of no live memory."""
    by_hash = {sha256(text): text for text in texts}
    # The first condition is that of the index on erased revisions.
    erased = view.revisions().exclude(erasure=Erasure.KEPT).filter(erasure=Erasure.FORGOTTEN, sha256__in=by_hash)
    hashes = set(erased.values_list("sha256", flat=True))
    if hashes:
        hashes -= set(view.memories().filter(sha256__in=hashes).values_list("sha256", flat=True))
    return {by_hash[digest] for digest in hashes}


def _shared_base(view: View, head: Revision, edit: LocalEdit, text: bytes) -> bytes:
    """Return a base for a file that both sides have, when the machine knows of none.

    A file that is just an earlier text of the memory is its own base, so that it changes nothing. If the edit names a
    revision that was lost in a recovery, the base is the last text before that. Otherwise it is the lines that the two
    texts share, so that the merge keeps the lines of both.
    """
    revisions, ancestor = view.revisions().filter(memory=head.memory_id), None
    if edit.memory and edit.version:
        named = revisions.filter(memory__uid=edit.memory, data_version__lte=edit.version)
        last = named.order_by("data_version").last()
        ancestor = last if last and last.data_version < edit.version and not last.deleted else None
    if revisions.filter(sha256=sha256(text), data_version__gte=ancestor.data_version if ancestor else 0).exists():
        return text
    texts = readable_texts([head, *filter(None, [ancestor])])
    if ancestor and ancestor.id in texts:
        return texts[ancestor.id]
    return common_lines(texts.get(head.id, b""), text)
