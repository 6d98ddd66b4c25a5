"""Checks what Pastview needs of PostgreSQL. Each `*_fault` function returns a problem and its fix, or None."""

import re
from contextlib import closing

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper

from memory.core.errors import Unavailable
from memory.db import sql

_OLDEST_POSTGRES = 15
_OLDEST_PGVECTOR = (0, 8)
# The database connections that each process of a server can have open under load.
WORKER_CONNECTIONS, BACKGROUND_CONNECTIONS = 16, 30


def require_own_session() -> None:
    """Raise if a pooler shares this connection's session with other clients, which breaks its advisory locks."""
    first = _backend_pid(connection)
    # A pooler tells its clients a made-up process id.
    if first == connection.connection.info.backend_pid:
        return
    with closing(connection.copy()) as other:
        others = {_backend_pid(other), _backend_pid(other)}
        if len(others) > 1 or first in others or _backend_pid(connection) != first:
            raise Unavailable(
                "PASTVIEW_DATABASE_URL names a pooler in transaction or statement mode, where Pastview's locks "
                "don't work: point it at PostgreSQL itself, or at a pool in session mode."
            )


def _backend_pid(database: BaseDatabaseWrapper) -> int:
    # This avoids memory.db.sql, whose prepared statements fail behind such a pooler.
    with database.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return int(cursor.fetchone()[0])


def setting(name: str) -> str:
    return str(sql.value("SELECT current_setting(%s)", [name]))


def max_connections() -> int:
    return int(setting("max_connections"))


def is_standby() -> bool:
    return bool(sql.value("SELECT pg_is_in_recovery()"))


def clock() -> float:
    """Return the database's time, in seconds since the epoch."""
    return float(sql.value("SELECT extract(epoch FROM clock_timestamp())"))


def postgres_version() -> int:
    return int(setting("server_version_num")) // 10_000


def server_fault() -> str | None:
    if postgres_version() < _OLDEST_POSTGRES:
        return f"The database runs on PostgreSQL {postgres_version()}: upgrade it to {_OLDEST_POSTGRES} or newer."
    if (encoding := setting("server_encoding")) != "UTF8":
        return (
            f"The database has the encoding {encoding}, and Pastview needs UTF8: use one that is made with "
            "CREATE DATABASE pastview ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0."
        )
    return None


def schema_fault() -> str | None:
    """Say why this connection can't create tables."""
    if setting("transaction_read_only") == "on":
        return "The database is read-only: point PASTVIEW_DATABASE_URL at a primary that accepts writes."
    [(role, schema, allowed)] = sql.rows(
        "SELECT quote_ident(current_user), quote_ident(current_schema()),"
        " has_schema_privilege(current_schema(), 'CREATE')"
    )
    if schema is None:
        return (
            f"The role {role} has no schema on its search_path to create tables in: "
            f"as the database's owner, run CREATE SCHEMA AUTHORIZATION {role}."
        )
    if not allowed:
        return (
            f"The role {role} may not create tables in the schema {schema}: "
            f"as the database's owner, run GRANT CREATE ON SCHEMA {schema} TO {role}."
        )
    return None


def pgvector_version() -> tuple[int, ...]:
    """Return the version of the extension in this database, which is empty if it is not installed."""
    version = sql.value("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    return tuple(map(int, re.findall("[0-9]+", version or "")))


def pgvector_fault() -> str | None:
    """Say why the installed pgvector can't be used. Return None if it is fine, or not installed yet."""
    for role, schema, allowed in sql.rows(
        "SELECT quote_ident(current_user), extnamespace::regnamespace::text,"
        " has_schema_privilege(extnamespace, 'USAGE') FROM pg_extension WHERE extname = 'vector'"
    ):
        if not allowed:
            return (
                f"The role {role} may not use the schema {schema}, which contains pgvector: "
                f"as the database's owner, run GRANT USAGE ON SCHEMA {schema} TO {role}."
            )
        if (version := pgvector_version()) < _OLDEST_PGVECTOR:
            return (
                f"The database has pgvector {'.'.join(map(str, version))}: "
                "install 0.8 or newer, then run ALTER EXTENSION vector UPDATE."
            )
    return None
