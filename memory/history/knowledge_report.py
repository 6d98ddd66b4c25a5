"""Reports what an agent could have known about a phrase or a folder at some moment, and who changed it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from memory.access import audit
from memory.access.audit_log import ChainHead, chain_head
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput, PastviewError
from memory.db.pagination import page_of
from memory.history.phrase_candidates import Candidates, find_candidates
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
        """Return the prefix in the Unicode form in which the view's paths are stored."""
        return Speller.of(view).prefix(self.prefix)


@dataclass(frozen=True)
class KnownMemory:
    revision: Revision
    """The revision that was current at the report's moment."""
    matches: list[PhraseMatch]
    unreadable: str
    """Why the text could not be searched, if it could not. It may then contain the phrase."""
    changes: list[Revision]
    """All of the memory's revisions, newest first, including those after the report's moment."""
    unfollowed: str = ""
    """Why Pastview has stopped recording the file, if it has and `revision` is the last recorded one."""


@dataclass(frozen=True)
class ReportStep:
    known: list[KnownMemory]
    next: str | None
    """The last path that was searched, if more follow."""


def count_memories(view: View, query: ReportQuery, *, up_to: str | None = None) -> int:
    memories = view.memories(prefix=query.prefix_in(view))
    return (memories if up_to is None else memories.filter(path__lte=up_to)).count()


def skipped_files(view: View, query: ReportQuery) -> dict[str, str]:
    """Return the reason for each file under the prefix that Pastview can't record. The report can't cover those."""
    if view.ref.branch:
        return {}
    skipped = SkippedFile.objects.filter(view.visibility.q(), store=view.store)
    return dict(skipped.filter(path__startswith=query.prefix_in(view)).order_by("path").values_list("path", "detail"))


def report_step(view: View, query: ReportQuery, *, after: str = "", limit: int) -> ReportStep:
    """Return the next page of a report, from the memories after the path `after`.

    The work for each page is limited, so a page can be empty without being the last.
    """
    phrase = Phrase(query.phrase) if query.phrase.strip() else None
    known: list[KnownMemory] = []
    memories = view.memories(prefix=query.prefix_in(view)).order_by("path")
    for paths, last in _paths_to_search(memories, phrase, after):
        for start in range(0, len(paths), _TEXTS_AT_ONCE):
            known += _searched(view, list(memories.filter(path__in=paths[start : start + _TEXTS_AT_ONCE])), phrase)
            if len(known) > limit:
                return ReportStep(_with_changes(view, known[:limit]), known[limit - 1].revision.path)
        following = last
    return ReportStep(_with_changes(view, known), following)


def _paths_to_search(memories: QuerySet[Revision], phrase: Phrase | None, after: str) -> Iterable[Candidates]:
    """Return the paths that one step must search, in chunks. Without a phrase, none is ruled out."""
    if phrase:
        return find_candidates(memories, "path", phrase, after=after, budget=MEMORIES_IN_A_STEP)
    page = page_of(memories.filter(path__gt=after).values_list("path", flat=True), MEMORIES_IN_A_STEP, str)
    return [Candidates(page.items, page.next)]


def whole_report(view: View, query: ReportQuery) -> Iterator[KnownMemory]:
    after: str | None = ""
    while after is not None:
        step = report_step(view, query, after=after, limit=MEMORIES_IN_A_STEP)
        yield from step.known
        after = step.next


def _searched(view: View, revisions: list[Revision], phrase: Phrase | None) -> Iterator[KnownMemory]:
    """Yield the revisions that contain the phrase or can't be read, or all of them if there is no phrase."""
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


def _with_changes(view: View, known: list[KnownMemory]) -> list[KnownMemory]:
    chains = revisions_of(view.ref).filter(memory__in=[item.revision.memory_id for item in known])
    changes = defaultdict(list)
    for revision in chains.filter(view.visibility.q()).select_related("batch").order_by("-data_version"):
        changes[revision.memory_id].append(revision)
    skipped = SkippedFile.objects.filter(store=view.store, path__in=[item.revision.path for item in known])
    reasons, completed = dict(skipped.values_list("path", "detail")), []
    for item in known:
        revision, path = item.revision, item.revision.path
        revision.batch = next(change.batch for change in changes[revision.memory_id] if change == revision)
        unfollowed = revision.is_head and (reasons.get(path) or view.store.directory.refusal(path))
        completed.append(replace(item, changes=changes[revision.memory_id], unfollowed=unfollowed or ""))
    return completed


def audit_head(view: View, *, by: Caller) -> ChainHead | None:
    """Return the newest audit entry, for the report to cite. None if the caller may not read the audit log."""
    return chain_head(view.store.id, by=by) if by.may(Permission.AUDIT) and not by.confined else None


def note_report(view: View, query: ReportQuery, *, by: Caller) -> None:
    """Record the report in the audit log. The phrase is left out, since it may be text from a memory."""
    audit.note(audit.Action.REPORT, by, view.store.id, reported_version=view.version, prefix=query.prefix)
