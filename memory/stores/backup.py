"""Writes and loads backups. A backup has everything in the database, from one snapshot, and does not block writes.

It is a zip file with manifest.json, and each table in PostgreSQL's COPY text format. The manifest names the
migrations that had been applied, so a later release loads the tables in that shape and then migrates them.
"""

import json
import os
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.utils import timezone

from memory.access import audit
from memory.access.models import AuditEntry
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, InvalidInput, PastviewError
from memory.db import bulk
from memory.db.locks import LockSpace, locked
from memory.ledger.models import Store, WatchPeriod
from memory.ledger.progress import Progress, no_progress
from memory.ledger.read.views import head_of, snapshot
from memory.ledger.stores import all_stores, new_lock_folder
from memory.ledger.worktree.scan import scan
from memory.text.encoding import printable

FORMAT = 1
_MANIFEST = "manifest.json"


def _own_apps() -> list[str]:
    return [config.label for config in apps.get_app_configs() if config.name.startswith("memory.")]


def _models(registry: Any) -> list[type[Model]]:
    """Return the models that a backup contains. Login sessions and the status of jobs belong to the running server."""
    labels = set(_own_apps()) - {"jobs"}
    own = [model for model in registry.get_models(include_auto_created=True) if model._meta.app_label in labels]
    return [registry.get_model("auth", "User"), *own]


def write_backup(target: Path, *, by: Caller, progress: Progress = no_progress) -> dict[str, Any]:
    """Write a backup and return its manifest. The file appears whole or not at all, and only its owner can read it."""
    by.require_whole_store(Permission.MANAGE)
    if os.path.lexists(target):
        raise Conflict(f"{target} exists, and a backup never overwrites a file.")
    for store in all_stores():
        # A store that can't be scanned now is backed up as the ledger has it.
        with suppress(PastviewError):
            scan(store)
    try:
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as file:
            try:
                manifest = _dump(file, progress)
                file.flush()
                os.fsync(file.fileno())
                os.rename(file.name, target)
            except BaseException:
                os.unlink(file.name)
                raise
    except OSError as error:
        raise InvalidInput(f"{target} can't be written: {error.strerror}.") from error
    audit.note(audit.Action.BACKUP, by, file=printable(str(target)), heads=manifest["heads"])
    return manifest


def _dump(file: Any, progress: Progress) -> dict[str, Any]:
    models = _models(apps)
    with snapshot(), zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        manifest = {
            "pastview_backup": FORMAT,
            "created_at": timezone.now().isoformat(),
            "migrations": MigrationExecutor(connection).loader.graph.leaf_nodes(),
            "heads": {store.name: head_of(store.main) for store in all_stores()},
        }
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
        for done, model in enumerate(models, 1):
            with archive.open(f"{model._meta.db_table}.copy", "w", force_zip64=True) as member:
                bulk.dump_table(model, member)
            progress(done, len(models))
    return manifest


def recover_backup(source: Path, *, by: Caller, progress: Progress = no_progress) -> dict[str, Any]:
    """Load a backup into a database that has no store, user or audit entry, and return its manifest."""
    by.require_whole_store(Permission.MANAGE)
    try:
        with zipfile.ZipFile(source) as archive, locked(LockSpace.MIGRATIONS):
            manifest = json.loads(archive.read(_MANIFEST))
            _load(archive, manifest, progress)
    except OSError as error:
        raise InvalidInput(f"{source} can't be read: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, psycopg.DataError) as error:
        raise InvalidInput(f"{source} is damaged, or is no backup of Pastview: {error}. Nothing was loaded.") from error
    with transaction.atomic():
        WatchPeriod.objects.update(running=False)
        for store in Store.objects.all():
            Store.objects.filter(id=store.id).update(lock_folder=new_lock_folder(Path(store.root)))
        audit.note(audit.Action.RECOVER, by, created_at=manifest["created_at"], heads=manifest["heads"])
    return dict(manifest)


def _load(archive: zipfile.ZipFile, manifest: dict[str, Any], progress: Progress) -> None:
    """Migrate the database back to the backup's schema, load the tables, and migrate it forward again."""
    executor = MigrationExecutor(connection)
    at_backup, latest = [(app, name) for app, name in manifest["migrations"]], executor.loader.graph.leaf_nodes()
    if manifest["pastview_backup"] != FORMAT or any(key not in executor.loader.graph.nodes for key in at_backup):
        raise Conflict("A later release of Pastview made this backup. Upgrade, and try again.")
    if User.objects.exists() or Store.objects.exists() or AuditEntry.objects.exists():
        raise Conflict("This home is in use. Set PASTVIEW_HOME to a new folder, and recover into that.")
    absent = [(app, None) for app in _own_apps() if app not in dict(at_backup)]
    try:
        executor.migrate([*absent, *at_backup])
        models = _models(executor.loader.project_state(at_backup).apps)
        with transaction.atomic():
            for done, model in enumerate(models, 1):
                with archive.open(f"{model._meta.db_table}.copy") as member:
                    bulk.load_table(model, member)
                progress(done, len(models))
    finally:
        MigrationExecutor(connection).migrate(latest)
