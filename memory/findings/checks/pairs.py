"""Reports statements that repeat or contradict each other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from weakref import WeakKeyDictionary

from memory.core.messages import Message
from memory.findings.changes import Change, erased_revisions
from memory.findings.models import CheckCursor, IndexedStatement
from memory.findings.registry import Check, Hit, register
from memory.findings.statements.index import Buckets, remove_statements, statements_of
from memory.findings.statements.judgements import MODEL_RULE, drop_erased_judgements, judged_pairs, judged_partners
from memory.history.line_origins import LineOrigin, trace_lines
from memory.ledger.models import TRACKED_FINDINGS, Alert, FindingKind, Store
from memory.ledger.read.views import whole_view
from memory.text.checks.pairs.matching import MOST_COPIES, Located, Match, Pair, choose_pairs, is_boilerplate
from memory.text.checks.pairs.statements import Statement, find_statements, owners_of
from memory.text.format.fields import read_document

_DETAILS = {
    "same": Message("Another line says the same. Keep one of them, so that a correction is needed only once."),
    "similar": Message("Another line says nearly the same. Merge them, so that a correction is needed only once."),
    "number": Message("Another line says the same with a different number. Correct or remove the wrong one."),
    "date": Message("Another line says the same with a different date or time. Correct or remove the wrong one."),
    "name": Message("Another line says the same with a different name. Correct or remove the wrong one."),
    "choice": Message("Another line says the same with a different choice. Correct or remove the wrong one."),
    "opposite": Message("Another line says the opposite. Correct or remove the wrong one."),
}
_JUDGED_DETAILS: dict[str, Message] = {
    FindingKind.DUPLICATE: Message("The chat model judges that another line says the same. If so, keep one of them."),
    FindingKind.CONTRADICTION: Message(
        "The chat model judges that another line contradicts this one. If so, correct or remove the wrong one."
    ),
}
_Matched = list[tuple[Located, list[Match]]]


@register
class Pairs(Check):
    name = "pairs"
    kinds = (FindingKind.DUPLICATE, FindingKind.CONTRADICTION)

    def __init__(self) -> None:
        # What `index` has worked out for each head, so that `find` need not do it again.
        self._matched = WeakKeyDictionary[Change, _Matched]()

    def index(self, store: Store, heads: Sequence[Change]) -> Iterable[int]:
        previous = _by_memory(remove_statements([head.memory_id for head in heads]))
        current = {head: _locate(store, head, previous[head.memory_id]) for head in heads}
        added: set[Located] = set()
        removed: list[Located] = []
        for head, statements in current.items():
            added.update(_missing_from(previous[head.memory_id], statements))
            removed += _missing_from(statements, previous[head.memory_id])
        indexed = [located for statements in current.values() for located in statements]
        buckets = Buckets(store, [*indexed, *removed])
        buckets.add(indexed)
        for head, statements in current.items():
            self._matched[head] = [(located, buckets.matches_of(located)) for located in statements]
        new = [(located, matches) for head in heads for located, matches in self._matched[head] if located in added]
        affected = _affected_by_additions(new) | _affected_by_removals(map(buckets.matches_of, removed))
        return affected | judged_partners([head.memory_id for head in heads])

    def find(self, store: Store, changes: Sequence[Change]) -> Iterator[Hit]:
        self._index_ahead(store, [change for change in changes if change not in self._matched])
        unchanged = statements_of([change.memory_id for change in changes if change not in self._matched])
        buckets, statements = Buckets(store, unchanged), _by_memory(unchanged)
        for change in changes:
            if (matched := self._matched.pop(change, None)) is None:
                matched = [(located, buckets.matches_of(located)) for located in statements[change.memory_id]]
            yield from (_hit(change, pair) for pair in choose_pairs(matched))
        by_memory = {change.memory_id: change for change in changes}
        for pair in judged_pairs(list(by_memory)):
            if pair.newer.memory in by_memory:
                yield _hit(by_memory[pair.newer.memory], pair)

    def _index_ahead(self, store: Store, rechecked: Sequence[Change]) -> None:
        """Index the rechecked heads that the cursor has not reached yet.

        Otherwise they would have no statements and no hits, so their findings would close and lose their dismissals.
        """
        indexed = IndexedStatement.objects.filter(memory__in=[change.memory_id for change in rechecked])
        revision_ids = set(indexed.values_list("revision", flat=True).distinct())
        if ahead := [change for change in rechecked if change.revision.id not in revision_ids]:
            cursor = CheckCursor.objects.get(store=store, name=self.name)
            cursor.queue_rechecks(self.index(store, ahead))

    def describe(self, finding: Alert) -> str:
        return _JUDGED_DETAILS[finding.kind] if finding.rule == MODEL_RULE else _DETAILS[finding.rule]

    def drop_erased(self, store: Store) -> None:
        erased = erased_revisions(store)
        IndexedStatement.objects.filter(store=store, revision__in=erased).delete()
        drop_erased_judgements(store, erased)


def _hit(change: Change, pair: Pair) -> Hit:
    other = pair.older.revision, pair.older.statement.line
    return Hit(change, FindingKind(pair.kind), pair.newer.statement.line, rule=pair.rule, other=other)


def _by_memory(statements: Iterable[Located]) -> dict[int, list[Located]]:
    grouped = defaultdict(list)
    for located in sorted(statements, key=lambda each: each.statement.line):
        grouped[located.memory].append(located)
    return grouped


def _locate(store: Store, head: Change, previous: Sequence[Located]) -> list[Located]:
    """Return a head's statements, each with the version that wrote it, which comes from the index or from blame."""
    revision = head.revision
    if revision.deleted or _is_record(head.text):
        return []

    @cache
    def origins() -> list[LineOrigin]:
        return trace_lines(whole_view(store.main), revision, head.text)

    def written_at(statement: Statement) -> int:
        if versions[statement.words]:
            return versions[statement.words].pop()
        is_new = revision.op == "create" or (head.previous_text is not None and statement.line in head.added)
        return (revision if is_new else origins()[statement.line - 1].revision).data_version

    versions = defaultdict(list)
    for located in reversed(previous):
        versions[located.statement.words].append(located.version)
    owners = owners_of(head.path)
    statements = find_statements(head.path, head.text)
    return [Located(head.memory_id, revision.id, written_at(each), owners, each) for each in statements]


def _is_record(text: str) -> bool:
    """Return whether a schema wrote this memory. Its scope and slot, not its words, decide what it conflicts with."""
    if "schema_version" not in text:
        return False
    return {"schema_version", "kind", "scope"} <= read_document(text.encode(errors="replace")).fields.keys()


def _missing_from(others: Sequence[Located], statements: Sequence[Located]) -> list[Located]:
    """Return the statements that are not among `others` with the same words, headings and owners."""

    def identity(located: Located) -> object:
        return located.statement.words, located.statement.title, located.statement.heading, tuple(located.owners)

    known = set(map(identity, others))
    return [located for located in statements if identity(located) not in known]


def _affected_by_additions(added: _Matched) -> set[int]:
    """Return the memories that have the newer line of a new pair, or a finding about what has become boilerplate."""
    newer, common = set(), set()
    for located, matches in added:
        if is_boilerplate(matches):
            common |= {other.memory for other, _ in matches}
        else:
            newer |= {other.memory for other, _ in matches if other.age > located.age}
    findings = Alert.findings.filter(TRACKED_FINDINGS, memory__in=common, kind__in=Pairs.kinds)
    return newer | set(findings.values_list("memory", flat=True))


def _affected_by_removals(remaining: Iterable[list[Match]]) -> set[int]:
    """Return the memories whose statements may have lost a partner, or may have stopped being boilerplate."""
    return {other.memory for matches in remaining if len(matches) <= 2 * MOST_COPIES for other, _ in matches}
