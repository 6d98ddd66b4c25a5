"""The raw SQL that reads and updates the search index.

A branch's index has only the branch's own passages, and uses main's for the rest. Its occurrence ids (`number`)
continue from main's at the fork. When the branch first writes a memory, its posting logs get entries that cancel that
memory's occurrences on main. So a search of the branch reads the posting logs of both.

A `tokenizer` is the version of the tokenizer whose index is meant. Where it is optional, the default is the index that
serves.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from django.db.models import QuerySet

from memory.access.visibility import ALL_PATHS, Visibility, visible_sql
from memory.db import sql
from memory.ledger.branch_sql import replaced_at, rows_on
from memory.ledger.models import OPEN, Branch, Ref, Revision, Store
from memory.search.models import Passage
from memory.text.tokenizer import CURRENT, TOKENIZERS, Tokenizer

# A growing block is rewritten by each append, so it is closed before PostgreSQL would move it to TOAST storage.
_GROWING_BYTES = 1024


def tokenizer_sql(store_id: str = "%(store)s", version: str = str(OPEN)) -> str:
    """Return SQL for the tokenizer that served a store at a version, by default at present."""
    return f"""(
        SELECT coalesce(min(tokenizer), {CURRENT.version:d}) FROM search_formertokenizer
        WHERE store_id = {store_id} AND served_until >= {version}
    )"""


# A statement that has this table needs the parameters `tokenizer`, which may be NULL, and `store`.
_CHOSEN = f"chosen AS MATERIALIZED (SELECT coalesce(%(tokenizer)s::int, {tokenizer_sql()}) AS tokenizer)"
_IN_CHOSEN = "tokenizer = (SELECT tokenizer FROM chosen)"
_UNINDEXED = f"""
    FROM ledger_revision revision WHERE line_id = %(branch)s AND (data_version, id) > (
        coalesce((SELECT data_version FROM search_indexcursor WHERE line_id = %(branch)s AND {_IN_CHOSEN}), -1),
        coalesce((SELECT revision_id FROM search_indexcursor WHERE line_id = %(branch)s AND {_IN_CHOSEN}), 0)
    )
"""
_SERVED = f"""(data_version, id) <= (
    SELECT data_version, revision_id FROM search_indexcursor
    WHERE line_id = %(branch)s AND tokenizer = {tokenizer_sql()}
)"""
_AFTER_REVISION = "FROM ledger_revision WHERE line_id = %(branch)s AND (data_version, id) > (%(version)s, %(id)s)"
_ADD_EMBEDDINGS = (
    "INSERT INTO search_embedding (passage_id, store_id) SELECT id, %(store)s FROM {} ON CONFLICT DO NOTHING"
)
# The plan that suits a few rows is cached. A statement for more rows is planned for the tables' present size.
_FEW_ROWS = 500
# A branch that has indexed nothing of its own has main's totals at the fork.
_TOTALS = f"""(
    (SELECT passages, terms, data_version FROM search_totals
     WHERE line_id = %(branch)s AND {_IN_CHOSEN} AND data_version <= %(version)s ORDER BY data_version DESC LIMIT 1)
    UNION ALL
    (SELECT passages, terms, data_version FROM search_totals
     WHERE line_id = %(main)s AND {_IN_CHOSEN} AND data_version <= %(inherited)s ORDER BY data_version DESC LIMIT 1)
    UNION ALL SELECT 0, 0, -1
    ORDER BY data_version DESC LIMIT 1
) totals"""


class IndexState(NamedTuple):
    """What the keyword index knows of one version."""

    is_complete: bool
    """Every revision up to that version is indexed. Otherwise the totals are those of an earlier one."""
    passages: int
    """The number of live passages."""
    terms: int
    """The total number of terms in the live passages."""
    tokenizer: Tokenizer


class StepStart(NamedTuple):
    """The counters from which an indexing step continues, and the store's settings that it follows."""

    passages: int
    terms: int
    next_number: int
    encodings: list[str]
    history_vectors: bool
    tokenizer: int
    serves: bool
    """This is the index that answers searches. Only its steps maintain vectors and field keys."""


class UnindexedRevision(NamedTuple):
    revision: Revision
    full_text: bytes | None
    """The stored full text, if the revision has one. It has not been checked against its hash."""
    follows_a_delete: bool


def index_rows(
    ref: Ref, tokenizer: int, statement: str, parameters: sql.Parameters, *, replan: bool = True
) -> list[Any]:
    """Run a statement in which `search_occurrence` has only the rows of one tokenizer's index.

    On a branch, `search_occurrence` and `ledger_revision` also have the rows that the branch inherits.
    """
    # In a subquery, or the planner would take an index that is newer than its statistics for empty.
    in_index = f"tokenizer = (SELECT {tokenizer:d})"
    if (branch := ref.branch) is None:
        occurrences = f"search_occurrence AS NOT MATERIALIZED (SELECT * FROM search_occurrence WHERE {in_index})"
        return sql.rows(f"WITH {occurrences} {statement}", parameters, replan=replan)
    same = "number, memory_id, passage_id, length, is_label, valid_from"
    occurrences = f"""
        SELECT {same}, line_id, valid_until FROM search_occurrence WHERE line_id = {branch.id:d} AND {in_index}
        UNION ALL
        SELECT {same}, {branch.id:d}::bigint, CASE WHEN valid_until <= {branch.fork:d} THEN valid_until
            ELSE {replaced_at(branch, "inherited.memory_id")} END
        FROM search_occurrence inherited
        WHERE line_id = {branch.parent_id:d} AND {in_index} AND valid_from <= {branch.fork:d}
    """
    return rows_on(ref, statement, parameters, search_occurrence=occurrences)


def serving_tokenizer(store: Store) -> int:
    return int(sql.value(f"SELECT {tokenizer_sql()}", {"store": store.id}))


def _index_parameters(ref: Ref, tokenizer: int | None) -> dict[str, int | None]:
    return {"store": ref.store.id, "branch": ref.branch_id, "tokenizer": tokenizer}


def _spans(ref: Ref, version: int) -> list[tuple[int, int]]:
    """Return (branch id, last version to read) for the ref's own index and, for a branch, main's up to the fork."""
    inherited = [(ref.store.main_branch_id, min(version, ref.branch.fork))] if ref.branch else []
    return [(ref.branch_id, version), *inherited]


def _span_parameters(ref: Ref, version: int) -> dict[str, int]:
    """Return the parameters of `_TOTALS`. Main inherits no version."""
    inherited = min(version, ref.branch.fork) if ref.branch else -1
    return {"branch": ref.branch_id, "version": version, "main": ref.store.main_branch_id, "inherited": inherited}


def index_state(ref: Ref, version: int, *, as_first_served: bool = False) -> IndexState:
    """Return the state of the index that serves, or with `as_first_served` of the one that served at `version`."""
    next_version = f"SELECT data_version {_UNINDEXED} ORDER BY data_version, id LIMIT 1"
    is_complete = f"coalesce(({next_version}) > %(version)s, true)"
    if ref.branch:
        is_complete += f" AND coalesce(({next_version.replace('%(branch)s', '%(main)s')}) > %(inherited)s, true)"
    statement = f"""
        WITH chosen AS MATERIALIZED (SELECT {tokenizer_sql(version="%(served_at)s")} AS tokenizer)
        SELECT {is_complete}, passages, terms, tokenizer FROM chosen, {_TOTALS}
    """
    served = {"store": ref.store.id, "served_at": version if as_first_served else OPEN}
    [(complete, passages, terms, tokenizer)] = sql.rows(statement, _span_parameters(ref, version) | served)
    return IndexState(complete, passages, terms, TOKENIZERS[tokenizer])


def posting_blocks(
    ref: Ref, tokenizer: int, version: int, terms: Sequence[str]
) -> list[tuple[int, list[tuple[str, bytes]]]]:
    """Return the stored pieces of the terms' posting logs, for the ref and, if it is a branch, for main.

    For each of the two, the result has the last version to use, and a list of (term, packed entries).
    """
    statement = f"""
        SELECT term, events FROM search_postingblock
        WHERE line_id = %(branch)s AND term = ANY({sql.array("terms", "text")})
          AND tokenizer = (SELECT {tokenizer:d}) AND since <= %(last)s
    """
    return [
        (last, sql.rows(statement, {"branch": branch_id, "terms": list(terms), "last": last}))
        for branch_id, last in _spans(ref, version)
    ]


def append_postings(branch_id: int, tokenizer: int, events: dict[str, bytes], *, block_id: int, since: int) -> None:
    """Append packed entries to the last row of each term's posting log. A row that fills up gets `block_id`."""
    statement = f"""
        INSERT INTO search_postingblock AS block (line_id, tokenizer, term, seal, since, events)
        SELECT %(branch)s, {tokenizer:d}, term,
            CASE WHEN length(events) < {_GROWING_BYTES} THEN 0 ELSE %(block_id)s END, %(since)s, events
        FROM unnest(%(terms)b::text[], %(events)b::bytea[]) fresh (term, events)
        ON CONFLICT (line_id, term, tokenizer, seal) DO UPDATE SET events = block.events || excluded.events,
            seal = CASE WHEN length(block.events) + length(excluded.events) < {_GROWING_BYTES}
                THEN 0 ELSE %(block_id)s END
    """
    block = {"branch": branch_id, "block_id": block_id, "since": since}
    sql.rows(statement, block | {"terms": list(events), "events": list(events.values())}, replan=True)


def count_unindexed(
    ref: Ref, *, until: int = OPEN, visibility: Visibility = ALL_PATHS, most: int = OPEN, tokenizer: int | None = None
) -> int:
    """Return how many revisions the keyword index lacks. Counting stops at `most`."""
    statement = f"""
        WITH {_CHOSEN} SELECT count(*) FROM (
            SELECT {_UNINDEXED} AND data_version <= %(until)s AND {visible_sql()}
            ORDER BY data_version, id LIMIT %(most)s
        ) counted
    """
    parameters = {"until": until, "most": most, **visibility.parameters}
    return int(sql.value(statement, parameters | _index_parameters(ref, tokenizer)))


def next_unindexed(
    ref: Ref, most: int, most_bytes: int, after: Revision | None = None, *, tokenizer: int | None = None
) -> list[UnindexedRevision]:
    """Return the next revisions to index, in order. The last one is that whose text reaches `most_bytes` in all.

    They follow the index's cursor, or the revision `after` if one is given. An index that does not serve never
    gets ahead of the one that does, which must see each revision to save its field keys.
    """
    following = _AFTER_REVISION if after else _UNINDEXED
    if tokenizer is not None:
        following += f" AND ((SELECT tokenizer FROM chosen) = {tokenizer_sql()} OR {_SERVED})"
    position = {"version": after.data_version, "id": after.id} if after else {}
    statement = f"""
        WITH {_CHOSEN} SELECT {sql.columns(Revision, "revision")},
            (SELECT full_text FROM ledger_payload WHERE revision_id = revision.id),
            'delete' IS NOT DISTINCT FROM (
                SELECT op FROM ledger_revision WHERE memory_id = revision.memory_id AND line_id = revision.line_id
                AND data_version < revision.data_version ORDER BY data_version DESC LIMIT 1
            )
        FROM (
            SELECT *, sum(size) OVER (ORDER BY data_version, id ROWS UNBOUNDED PRECEDING) - size AS earlier_bytes
            FROM (SELECT * {following} ORDER BY data_version, id LIMIT {most:d}) waiting
        ) revision
        WHERE earlier_bytes < {most_bytes:d} ORDER BY data_version, id
    """
    rows = map(iter, sql.rows(statement, _index_parameters(ref, tokenizer) | position))
    return [UnindexedRevision(sql.take_instance(Revision, row), *row) for row in rows]


def step_start(ref: Ref, tokenizer: int | None) -> StepStart:
    """Return where the ref's next step starts. A branch's first occurrence id follows main's last."""
    statement = f"""
        WITH {_CHOSEN} SELECT passages, terms, coalesce(
            (SELECT occurrences FROM search_indexcursor WHERE line_id = %(branch)s AND {_IN_CHOSEN}),
            (SELECT occurrences FROM search_indexcursor WHERE line_id = %(main)s AND {_IN_CHOSEN}),
            0
        ), encodings, history_vectors, tokenizer, tokenizer = {tokenizer_sql()}
        FROM chosen, {_TOTALS}, ledger_store WHERE id = %(store)s
    """
    return StepStart(*sql.rows(statement, _span_parameters(ref, OPEN) | _index_parameters(ref, tokenizer))[0])


def finish_step(ref: Ref, tokenizer: int, last: Revision, next_number: int, totals: dict[int, tuple[int, int]]) -> None:
    """Move the cursor to `last`, and save the (live passages, their terms) that `totals` has for each version."""
    statement = f"""
        WITH totals AS (
            INSERT INTO search_totals (line_id, tokenizer, data_version, passages, terms)
            SELECT %(branch)s, {tokenizer:d}, * FROM unnest(
                {sql.array("versions", "bigint")}, {sql.array("passages", "bigint")}, {sql.array("terms", "bigint")}
            )
            ON CONFLICT (line_id, tokenizer, data_version)
            DO UPDATE SET passages = excluded.passages, terms = excluded.terms
        )
        INSERT INTO search_indexcursor (line_id, tokenizer, data_version, revision_id, occurrences, erasures)
        VALUES (%(branch)s, {tokenizer:d}, %(version)s, %(revision)s, %(next_number)s, 0)
        ON CONFLICT (line_id, tokenizer) DO UPDATE
        SET data_version = excluded.data_version, revision_id = excluded.revision_id, occurrences = excluded.occurrences
    """
    cursor = {"branch": ref.branch_id, "version": last.data_version, "revision": last.id, "next_number": next_number}
    sql.rows(statement, cursor | {"versions": list(totals)} | _columns(["passages", "terms"], totals.values()))


def _columns(names: list[str], rows: Collection[Sequence[Any]]) -> dict[str, list[Any]]:
    """Turn rows into one array parameter for each column."""
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}


def commit_without_waiting() -> None:
    """Let this transaction commit without waiting for the disk."""
    sql.rows(f"SELECT {sql.ASYNC_COMMIT}")


def open_occurrences(
    ref: Ref, tokenizer: int, memory_ids: Collection[int]
) -> list[tuple[int, int, str, int, int, int]]:
    """Return the memories' current occurrences, without those that a branch inherits.

    Each is (memory id, occurrence id, the passage's text, its length in terms, first version, passage id).
    """
    statement = f"""
        SELECT memory_id, number, (SELECT text FROM search_passage WHERE id = passage_id), length,
            valid_from, passage_id
        FROM (SELECT * FROM search_occurrence WHERE memory_id = ANY({sql.array("memories", "bigint")}) OFFSET 0) own
        WHERE line_id = %(branch)s AND tokenizer = {tokenizer:d} AND valid_until = {OPEN}
    """
    parameters = {"memories": list(memory_ids), "branch": ref.branch_id}
    return sql.rows(statement, parameters, replan=len(memory_ids) > _FEW_ROWS)


def occurrences_at_fork(branch: Branch, tokenizer: int, memory_ids: list[int]) -> list[tuple[int, int, str, bool]]:
    """Return (memory id, occurrence id, passage text, memory was live) for the memories' passages at the fork."""
    statement = f"""
        SELECT memory_id, number, (SELECT text FROM search_passage WHERE id = passage_id), 'delete' <> (
            SELECT op FROM ledger_revision WHERE line_id = %(main)s AND memory_id = occurrence.memory_id
            AND data_version <= %(fork)s ORDER BY data_version DESC LIMIT 1
        )
        FROM search_occurrence occurrence
        WHERE line_id = %(main)s AND memory_id = ANY(%(memories)s::bigint[])
          AND tokenizer = (SELECT {tokenizer:d}) AND valid_from <= %(fork)s AND valid_until > %(fork)s
    """
    return sql.rows(statement, {"main": branch.parent_id, "fork": branch.fork, "memories": memory_ids}, replan=True)


def save_occurrences(
    ref: Ref, tokenizer: int, *, opened: list[tuple[int, ...]], closed: list[tuple[int, int]], to_embed: list[int]
) -> None:
    """Add and end occurrences, and add an empty embedding row, which asks for a vector, for the passages `to_embed`.

    Each of `opened` is (occurrence id, memory id, passage id, length, valid_from, valid_until, is a label), and
    each of `closed` is (occurrence id, valid_until).
    """
    columns = ["number", "memory_id", "passage_id", "length", "valid_from", "valid_until", "is_label"]
    arrays = [sql.array(column, "bool" if column == "is_label" else "bigint") for column in columns]
    # The ANY repeats the join, so that no cached plan reads all of a branch's occurrences.
    statement = f"""
        WITH opened AS (
            INSERT INTO search_occurrence (line_id, tokenizer, {", ".join(columns)})
            SELECT %(branch)s, {tokenizer:d}, * FROM unnest({", ".join(arrays)})
        ), closed AS (
            UPDATE search_occurrence SET valid_until = ending.until
            FROM unnest({sql.array("closed", "int")}, {sql.array("until", "bigint")}) ending (number, until)
            WHERE line_id = %(branch)s AND search_occurrence.number = ending.number
              AND search_occurrence.number = ANY({sql.array("closed", "int")}) AND tokenizer = (SELECT {tokenizer:d})
        )
        {_ADD_EMBEDDINGS.format(f"unnest({sql.array('to_embed', 'bigint')}) id")}
    """
    parameters = {"branch": ref.branch_id, "store": ref.store.id, "to_embed": to_embed}
    parameters |= _columns(columns, opened) | _columns(["closed", "until"], closed)
    sql.rows(statement, parameters, replan=len(opened) + len(closed) > _FEW_ROWS)


def delete_erased_occurrences(branch_id: int, tokenizer: int) -> list[tuple[int, int, int]]:
    """Delete the occurrences that only erased revisions had. Return (id, valid_from, valid_until) of each."""
    statement = f"""
        DELETE FROM search_occurrence occurrence
        WHERE line_id = %s AND tokenizer = (SELECT {tokenizer:d}) AND valid_until <> {OPEN} AND NOT EXISTS (
            SELECT FROM ledger_revision WHERE memory_id = occurrence.memory_id AND line_id = occurrence.line_id
            AND erasure = '' AND data_version >= occurrence.valid_from AND data_version < occurrence.valid_until
        ) RETURNING number, valid_from, valid_until
    """
    return sql.rows(statement, [branch_id], replan=True)


def other_indexes_with_erased_texts(store: Store) -> list[int]:
    """Return the tokenizers whose indexes do not serve, and have a passage that only erased revisions gave them.

    A label without field values does not count, since an erased revision keeps its path.
    """
    statement = f"""
        SELECT DISTINCT tokenizer FROM ledger_line branch JOIN search_indexcursor reached ON line_id = branch.id
        WHERE store_id = %(store)s AND tokenizer <> {tokenizer_sql()} AND EXISTS (
            SELECT FROM search_occurrence occurrence
            WHERE line_id = branch.id AND tokenizer = reached.tokenizer AND NOT EXISTS (
                SELECT FROM ledger_revision WHERE memory_id = occurrence.memory_id AND line_id = occurrence.line_id
                AND erasure = '' AND data_version >= occurrence.valid_from AND data_version < occurrence.valid_until
                AND (data_version, id) <= (reached.data_version, reached.revision_id)
            ) AND NOT (
                is_label AND (SELECT strpos(text, E'\\n') = length(text) FROM search_passage WHERE id = passage_id)
            ) OFFSET 0
        )
    """
    return [tokenizer for (tokenizer,) in sql.rows(statement, {"store": store.id}, replan=True)]


def has_outdated_labels(store: Store) -> bool:
    """Return whether a label has a path that the ledger does not. Forgetting a phrase replaces it in past paths too."""
    statement = """
        SELECT EXISTS (
            SELECT FROM ledger_line branch
            JOIN search_occurrence occurrence ON occurrence.line_id = branch.id
            JOIN search_passage passage ON passage.id = passage_id
            JOIN ledger_revision revision ON (revision.line_id, revision.memory_id, revision.data_version)
                = (occurrence.line_id, occurrence.memory_id, occurrence.valid_from)
            WHERE branch.store_id = %s AND is_label
              AND NOT starts_with(substr(passage.text, 2), revision.path || E'\\n')
        )
    """
    return bool(sql.rows(statement, [store.id], replan=True)[0][0])


def save_passages(store: Store, texts: dict[bytes, str]) -> dict[str, int]:
    """Save those of the passages, given by digest, that the store lacks. Return the id of each text's passage."""
    statement = f"""
        WITH wanted AS MATERIALIZED (
            SELECT *, (SELECT id FROM search_passage WHERE store_id = %(store)s AND digest = given.digest) AS id
            FROM unnest({sql.array("digests", "bytea")}, {sql.array("texts", "text")}) given (digest, text)
        ), added AS (
            INSERT INTO search_passage (store_id, digest, text)
            SELECT %(store)s, digest, text FROM wanted WHERE id IS NULL RETURNING digest, id
        )
        SELECT digest, id FROM wanted WHERE id IS NOT NULL UNION ALL SELECT digest, id FROM added
    """
    parameters = {"store": store.id, "digests": list(texts), "texts": list(texts.values())}
    rows = sql.rows(statement, parameters, replan=len(texts) > _FEW_ROWS) if texts else []
    return {texts[digest]: passage_id for digest, passage_id in rows}


def queue_embeddings(store: Store, passages: QuerySet[Passage]) -> None:
    """Ask for vectors for those of the passages that have none."""
    selected, parameters = passages.values("id").query.sql_with_params()
    statement = f"""
        INSERT INTO search_embedding (passage_id, store_id)
        SELECT id, {store.id:d} FROM ({selected}) wanted ON CONFLICT DO NOTHING
    """
    sql.rows(statement, parameters, replan=True)


def queue_embeddings_at(store: Store, fork: int) -> None:
    """Ask for vectors for the passages that main had at the version `fork` and has replaced since."""
    replaced = f"""(
        SELECT DISTINCT passage_id id FROM search_occurrence
        WHERE line_id = %(main)s AND valid_from <= %(fork)s AND valid_until > %(fork)s AND valid_until < {OPEN}
        AND tokenizer = {tokenizer_sql()} AND NOT is_label
        AND memory_id IN (SELECT memory_id FROM ledger_revision WHERE line_id = %(main)s AND data_version > %(fork)s)
    ) replaced"""
    parameters = {"store": store.id, "main": store.main_branch_id, "fork": fork}
    sql.rows(_ADD_EMBEDDINGS.format(replaced), parameters, replan=True)


def delete_unused_embeddings(tokenizer: int, passage_ids: list[int]) -> None:
    """Delete the vectors of those of the passages that are neither at a head nor at the fork of a branch."""
    statement = f"""
        DELETE FROM search_embedding embedding WHERE passage_id = ANY({sql.array("ids", "bigint")}) AND NOT EXISTS (
            SELECT FROM search_occurrence WHERE passage_id = embedding.passage_id
            AND tokenizer = (SELECT {tokenizer:d}) AND (valid_until = {OPEN} OR EXISTS (
                SELECT FROM ledger_line WHERE parent_id = line_id AND deleted_at IS NULL
                AND fork_version >= valid_from AND fork_version < valid_until
            )) OFFSET 0
        )
    """
    sql.rows(statement, {"ids": passage_ids}, replan=len(passage_ids) > _FEW_ROWS)
