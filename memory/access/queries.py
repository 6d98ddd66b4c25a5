"""The raw SQL of tokens, stored prefixes and the audit log."""

import json
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db.models import BooleanField, F, Func, Q, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.lookups import StartsWith

from memory.access.models import AuditEntry, Token
from memory.access.visibility import Visibility
from memory.db import bulk, sql

_BY_DIGEST = f"SELECT {sql.columns(Token, 'token')} FROM access_token token WHERE digest = %s"


def token_by_digest(digest: str) -> Token | None:
    return next(iter(sql.objects(Token, _BY_DIGEST, [digest])), None)


def last_link(chain: int) -> tuple[int, str]:
    """Return the sequence number and hash of an audit chain's newest entry, or (0, "") if it has none."""
    statement = "SELECT sequence, hash FROM access_auditentry WHERE chain = %s ORDER BY sequence DESC LIMIT 1"
    return next(iter(sql.rows(statement, [chain])), (0, ""))


def insert_entry(entry: AuditEntry, salt: str, facts: dict[str, Any]) -> None:
    bulk.insert([entry])
    statement = "INSERT INTO access_auditdetail (entry_id, salt, facts) VALUES (%s, %s, %s::jsonb)"
    sql.rows(statement, [entry.id, salt, json.dumps(facts)])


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
    """Return a filter for the rows, such as tasks, whose stored `Folders.of` a caller allow reading `path`."""
    listed = Func(
        Value(path), "read_prefixes", template="%(expressions)s)", arg_joiner=" ^@ ANY(", output_field=BooleanField()
    )
    return Q(listed) | Q(StartsWith(Value(path), F("prefix")), read_prefixes=[])


def read_only_within(visibility: Visibility) -> Q:
    """Return a filter for the rows, such as tasks, whose stored `Folders.of` a caller lie within `visibility`."""
    listed = Func(
        "read_prefixes",
        Value(list(visibility.prefixes), ArrayField(TextField())),
        template="NOT EXISTS (SELECT FROM unnest(%(expressions)s))",
        arg_joiner=") folder WHERE NOT folder ^@ ANY(",
        output_field=BooleanField(),
    )
    return Q(visibility.q("prefix"), read_prefixes=[]) | Q(listed, ~Q(read_prefixes=[]))
