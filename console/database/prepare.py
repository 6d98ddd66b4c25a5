"""Making the database ready for a command."""

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from console.home import make_home
from memory.access.advisory import LockSpace, locked
from memory.errors import Unavailable

_DIMENSIONS = 384


def prepare_database() -> None:
    make_home(settings.HOME)
    try:
        connection.ensure_connection()
    except DatabaseError as error:
        raise Unavailable(f"The database can't be reached: {str(error).splitlines()[0]}") from error
    with locked(LockSpace.MIGRATIONS):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            _require_pgvector()
            call_command("migrate", verbosity=0, interactive=False)


def _require_pgvector() -> None:
    try:
        with connection.cursor() as cursor:
            cursor.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except DatabaseError as error:
        cause = str(error).splitlines()[0]
        raise Unavailable(
            f"The database needs pgvector: {cause}. Install it, then run CREATE EXTENSION vector."
        ) from error


def check_vectors() -> None:
    """Some builds of pgvector use instructions that the processor lacks, and die only on long vectors."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT %(v)s::vector <=> %(v)s::vector", {"v": str([1.0] * _DIMENSIONS)})
    except DatabaseError as error:
        raise Unavailable(
            "pgvector fails on this machine. Set PASTVIEW_DATABASE_URL to a PostgreSQL where it works."
        ) from error
