"""Keeps the chat model's verdicts on pairs of statements, and finds those that apply to the current texts."""

from collections.abc import Collection, Iterator
from itertools import islice

from django.db.models import Q, QuerySet

from memory.findings.changes import REVISIONS_AT_ONCE, heads_of, load_texts, short_hash
from memory.findings.models import Judgement
from memory.findings.statements.index import statements_of
from memory.ledger.models import Revision, Store
from memory.text.checks.pairs.matching import Pair, find_matches
from memory.text.checks.pairs.statements import Statement, are_loaded_together, find_statements

MODEL_RULE = "model"
"""The `rule` of a finding that the chat model judged."""


def statement_hash(statement: Statement) -> str:
    return short_hash(" ".join(word.text for word in statement.words))


def _with_findings(memory_ids: Collection[int]) -> QuerySet[Judgement]:
    """Return the verdicts about these memories that are a duplicate or a contradiction."""
    return Judgement.objects.filter(Q(memory__in=memory_ids) | Q(other_memory__in=memory_ids)).exclude(kind="")


def judged_partners(memory_ids: Collection[int]) -> set[int]:
    """Return the memories on both sides of the duplicates and contradictions that the model saw in these memories."""
    return {memory_id for judgement in _with_findings(memory_ids) for memory_id, _ in judgement.sides}


def judged_pairs(memory_ids: Collection[int]) -> Iterator[Pair]:
    """Yield the model's pairs in these memories, if the index has both statements and the rules don't match them."""
    if not (judgements := list(_with_findings(memory_ids))):
        return
    indexed = statements_of({key for each in judgements for key in (each.memory_id, each.other_memory_id)})
    indexed.sort(key=lambda located: located.age, reverse=True)
    oldest_copy = {(located.memory, statement_hash(located.statement)): located for located in indexed}
    for judgement in judgements:
        first, second = map(oldest_copy.get, judgement.sides)
        if first and second and are_loaded_together(first.owners, second.owners) and not find_matches(first, [second]):
            newer, older = (first, second) if first.age > second.age else (second, first)
            yield Pair(judgement.kind, MODEL_RULE, newer, older)


def drop_erased_judgements(store: Store, erased: QuerySet[Revision]) -> None:
    """Move the judgements of erased revisions to the heads, or delete them if a statement is not there."""
    remaining = iter(Judgement.objects.filter(Q(revision__in=erased) | Q(other_revision__in=erased), store=store))
    while judgements := list(islice(remaining, REVISIONS_AT_ONCE)):
        memory_ids = {memory_id for judgement in judgements for memory_id, _ in judgement.sides}
        # The index can't tell, since it may not have reached a head that forgetting has just written.
        revision_with = {
            (head.memory_id, statement_hash(statement)): head.revision.id
            for head in load_texts(store, heads_of(store, memory_ids)).values()
            if not head.revision.deleted
            for statement in find_statements(head.path, head.text)
        }
        for judgement in judgements:
            first, second = map(revision_with.get, judgement.sides)
            if first and second:
                Judgement.objects.filter(id=judgement.id).update(revision=first, other_revision=second)
            else:
                judgement.delete()
