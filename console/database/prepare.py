"""Connects to the database, checks it, and migrates it before a command runs."""

import logging

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from console.database import requirements
from console.home import make_home
from memory.core.errors import Unavailable
from memory.db.locks import LockSpace, locked

logger = logging.getLogger(__name__)

_DIMENSIONS = 384


def connect() -> None:
    make_home(settings.HOME)
    try:
        connection.ensure_connection()
        if settings.DATABASE_URL:
            requirements.require_own_session()
    except DatabaseError as error:
        raise Unavailable(f"The database can't be reached: {str(error).splitlines()[0]}") from error


def pending_migrations() -> int:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    if any(key not in loader.graph.nodes for key in loader.applied_migrations if key[0] in _own_apps()):
        raise Unavailable("A later release of Pastview has migrated this database. Upgrade this one too.")
    return len(executor.migration_plan(loader.graph.leaf_nodes()))


def _own_apps() -> set[str]:
    return {config.label for config in apps.get_app_configs() if config.name.startswith("memory.")}


def prepare_database() -> None:
    """Connect and run any pending migrations. If several processes start together, one migrates and the others wait."""
    connect()
    with locked(LockSpace.MIGRATIONS):
        if pending := pending_migrations():
            _check_before_migrating()
            logger.info("Migrating the database", extra={"fields": {"migrations": pending}})
            call_command("migrate", verbosity=0, interactive=False)


def _check_before_migrating() -> None:
    if fault := requirements.server_fault():
        # A database that is in use must stay usable, at least so that it can be backed up and moved.
        if not any(app in _own_apps() for app, _ in MigrationRecorder(connection).applied_migrations()):
            raise Unavailable(fault)
        logger.warning("%s", fault)
    if fault := requirements.schema_fault():
        raise Unavailable(fault)
    try:
        with connection.cursor() as cursor:
            cursor.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except DatabaseError as error:
        cause = str(error).splitlines()[0]
        raise Unavailable(
            f"The database needs pgvector: {cause}. Install it, then run CREATE EXTENSION vector."
        ) from error
    if fault := requirements.pgvector_fault():
        raise Unavailable(fault)


def check_vectors() -> None:
    """Raise Unavailable unless pgvector is usable and can compare two vectors on this machine."""
    if fault := requirements.pgvector_fault():
        raise Unavailable(fault)
    # Some builds use instructions that the processor lacks, and die only on long vectors.
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT %(v)s::vector <=> %(v)s::vector", {"v": str([1.0] * _DIMENSIONS)})
    except DatabaseError as error:
        raise Unavailable(
            "pgvector fails on this machine. Set PASTVIEW_DATABASE_URL to a PostgreSQL where it works."
        ) from error
