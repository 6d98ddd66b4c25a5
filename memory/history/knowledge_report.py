"""The report of what an agent could know of a phrase or a folder at a moment, and of who changed that."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from memory.access import audit
from memory.access.audit_log import ChainHead, chain_head
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput, PastviewError
from memory.ledger.models import Revision, SkippedFile
from memory.ledger.read.content import readable_texts, text_of
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.ledger.refs import revisions_of
from memory.text.encoding import decode
from memory.text.paths import check_prefix
from memory.text.phrases.finder import Phrase, PhraseMatch

MEMORIES_IN_A_STEP = 5000
_TEXTS_AT_ONCE = 250


@dataclass(frozen=True)
class ReportQuery:
    phrase: str = ""
    prefix: str = ""

    def __post_init__(self) -> None:
        if not (check_prefix(self.prefix) or self.phrase.strip()):
            raise InvalidInput("A report needs a phrase, a prefix, or both.")

    def prefix_in(self, view: View) -> str:
        """Return the prefix as the view spells it."""
        return Speller.of(view).prefix(self.prefix)


@dataclass(frozen=True)
class KnownMemory:
    revision: Revision
    """The one that held at the moment."""
    matches: list[PhraseMatch]
    unreadable: str
    """Why its text could not be searched. It may hold the phrase."""
    changes: list[Revision]
    """All of the memory's revisions, newest first, later ones too."""
    unfollowed: str = ""
    """Why changes to its file are no longer recorded, if this is the last one that was."""


@dataclass(frozen=True)
class ReportStep:
    known: list[KnownMemory]
    next: str | None
    """The last path that was searched, if more follow."""


def count_memories(view: View, question: ReportQuery, *, up_to: str | None = None) -> int:
    found = view.memories(prefix=question.prefix_in(view))
    return (found if up_to is None else found.filter(path__lte=up_to)).count()


def skipped_files(view: View, question: ReportQuery) -> dict[str, str]:
    """Those that the ledger can't take in today, with the reasons. They may hold anything."""
    if view.ref.branch:
        return {}
    found = SkippedFile.objects.filter(view.visibility.q(), store=view.store)
    return dict(found.filter(path__startswith=question.prefix_in(view)).order_by("path").values_list("path", "detail"))


def report_step(view: View, question: ReportQuery, *, after: str = "", limit: int) -> ReportStep:
    """A bounded step, by path. It may find nothing and not be the last."""
    phrase = Phrase(question.phrase) if question.phrase.strip() else None
    found: list[KnownMemory] = []
    memories = view.memories(prefix=question.prefix_in(view)).order_by("path")
    for _ in range(MEMORIES_IN_A_STEP // _TEXTS_AT_ONCE):
        chunk = list(memories.filter(path__gt=after)[:_TEXTS_AT_ONCE])
        found += _searched(view, chunk, phrase)
        if len(found) > limit:
            return ReportStep(_with_changes(view, found[:limit]), found[limit - 1].revision.path)
        if len(chunk) < _TEXTS_AT_ONCE:
            return ReportStep(_with_changes(view, found), None)
        after = chunk[-1].path
    return ReportStep(_with_changes(view, found), after)


def whole_report(view: View, question: ReportQuery) -> Iterator[KnownMemory]:
    after: str | None = ""
    while after is not None:
        step = report_step(view, question, after=after, limit=MEMORIES_IN_A_STEP)
        yield from step.known
        after = step.next


def _searched(view: View, revisions: list[Revision], phrase: Phrase | None) -> Iterator[KnownMemory]:
    texts = readable_texts(revisions)
    for revision in revisions:
        try:
            text = texts[revision.id] if revision.id in texts else text_of(revision)
        except PastviewError as error:
            yield KnownMemory(revision, [], error.detail, [])
        else:
            matches = phrase.matches(text, decode(text, view.store.encodings).text) if phrase else []
            if matches or not phrase:
                yield KnownMemory(revision, matches, "", [])


def _with_changes(view: View, found: list[KnownMemory]) -> list[KnownMemory]:
    chains = revisions_of(view.ref).filter(memory__in=[item.revision.memory_id for item in found])
    changes = defaultdict(list)
    for revision in chains.filter(view.visibility.q()).select_related("batch").order_by("-data_version"):
        changes[revision.memory_id].append(revision)
    skipped = SkippedFile.objects.filter(store=view.store, path__in=[item.revision.path for item in found])
    reasons, completed = dict(skipped.values_list("path", "detail")), []
    for item in found:
        revision, path = item.revision, item.revision.path
        revision.batch = next(change.batch for change in changes[revision.memory_id] if change == revision)
        unfollowed = revision.is_head and (reasons.get(path) or view.store.directory.refusal(path))
        completed.append(replace(item, changes=changes[revision.memory_id], unfollowed=unfollowed or ""))
    return completed


def audit_head(view: View, *, by: Caller) -> ChainHead | None:
    """It ties the report to the log, for those who may read that."""
    return chain_head(view.store.id, by=by) if by.may(Permission.AUDIT) and not by.confined else None


def note_report(view: View, question: ReportQuery, *, by: Caller) -> None:
    """The phrase is left out, since it may be memory text."""
    audit.note(audit.Action.REPORT, by, view.store.id, reported_version=view.version, prefix=question.prefix)
