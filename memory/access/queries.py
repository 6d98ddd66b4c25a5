"""The raw SQL of tokens, stored prefixes and the audit log."""

import json
from typing import Any, NamedTuple

from django.contrib.postgres.fields import ArrayField
from django.db.models import BooleanField, F, Func, Q, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.lookups import StartsWith

from memory.access.models import AuditEntry, Token
from memory.access.visibility import Visibility
from memory.db import bulk, sql
from memory.db.statements import Statement

_BY_DIGEST = f"SELECT {sql.columns(Token, 'token')} FROM access_token token WHERE digest = %s"


def token_by_digest(digest: str) -> Token | None:
    return next(iter(sql.objects(Token, _BY_DIGEST, [digest])), None)


class ChainEnd(NamedTuple):
    """The sequence number and hash of an audit chain's newest entry (0 and "" without one), and an id for the next."""

    chain: int
    sequence: int
    hash: str
    next_id: int


_CHAIN_END = f"""
    SELECT coalesce(sequence, 0), coalesce(hash, ''), {bulk.next_id(AuditEntry)} FROM (SELECT) one LEFT JOIN (
        SELECT sequence, hash FROM access_auditentry WHERE chain = %s ORDER BY sequence DESC LIMIT 1
    ) newest ON true
"""


def chain_end(chain: int) -> Statement:
    """Return the statement that reads a `ChainEnd`. An earlier statement must have taken the chain's lock."""
    return Statement(_CHAIN_END, [chain], lambda rows: ChainEnd(chain, *rows[0]))


def entry_insertions(entry: AuditEntry, salt: str, facts: dict[str, Any]) -> list[Statement]:
    detail = "INSERT INTO access_auditdetail (entry_id, salt, facts) VALUES (%s, %s, %s::jsonb)"
    return [bulk.insertion([entry], with_ids=True), Statement(detail, [entry.id, salt, json.dumps(facts)])]


def names_path(prefix: str) -> Q:
    """Return a filter for the audit entries whose facts name a path that starts with `prefix`, in any Unicode form."""
    statement = """EXISTS (
        SELECT FROM access_auditdetail, unnest(ARRAY[
            '$.path', '$.prefix', '$.token.prefix', '$.paths[*]', '$.changes[*].path', '$.changes[*].former_path',
            '$.read_prefixes[*]', '$.write_prefixes[*]', '$.token.read_prefixes[*]', '$.token.write_prefixes[*]'
        ]::jsonpath[]) place, jsonb_path_query(facts, place) named
        WHERE entry_id = access_auditentry.id AND starts_with(normalize(named #>> '{}'), normalize(%s))
    )"""
    return Q(RawSQL(statement, [prefix], output_field=BooleanField()))


def could_read(path: str) -> Q:
    """Return a filter for the rows, such as tasks, whose creator could read `path`. They must store `Folders.of`."""
    listed = Func(
        Value(path), "read_prefixes", template="%(expressions)s)", arg_joiner=" ^@ ANY(", output_field=BooleanField()
    )
    return Q(listed) | Q(StartsWith(Value(path), F("prefix")), read_prefixes=[])


def readable_folders_within(visibility: Visibility) -> Q:
    """Return a filter for the rows whose creator could read nothing outside `visibility`. See `could_read`."""
    listed = Func(
        "read_prefixes",
        Value(list(visibility.prefixes), ArrayField(TextField())),
        template="NOT EXISTS (SELECT FROM unnest(%(expressions)s))",
        arg_joiner=") folder WHERE NOT folder ^@ ANY(",
        output_field=BooleanField(),
    )
    return Q(visibility.q("prefix"), read_prefixes=[]) | Q(listed, ~Q(read_prefixes=[]))
