"""Finds and changes the schema that is active on a ref. The answer for a past version never changes."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Q

from memory.core.errors import InvalidInput
from memory.ledger.models import OPEN, Ref, SchemaActivation, SchemaVersion, Store
from memory.records.record import Record, is_record
from memory.records.rules import Rules
from memory.records.schema import Retrieval, stored_schema
from memory.records.sources import plain


def activation_at(ref: Ref, version: int = OPEN) -> SchemaActivation | None:
    """Return the activation of the schema that applies on the ref at a version, or None if no schema does."""
    if not ref.store.has_schema:
        return None
    visible = Q(branch_id=ref.branch_id)
    if branch := ref.branch:
        visible |= Q(branch_id=branch.parent_id, data_version__lte=branch.fork)
    activations = SchemaActivation.objects.filter(visible, data_version__lte=version).select_related("schema")
    return activations.order_by("data_version", "id").last()


def rules_at(ref: Ref, version: int = OPEN) -> Rules | None:
    """Return the write and retrieval rules that apply on the ref at a version, or None without a schema."""
    if (activation := activation_at(ref, version)) is None:
        return None
    deferred = {kind: Retrieval.model_validate(policy) for kind, policy in activation.deferred.items()}
    return Rules(stored_schema(activation.schema.source), activation.retired, activation.lineage, deferred)


def schema_version_at(ref: Ref, version: int) -> str | None:
    activation = activation_at(ref, version)
    return activation.schema.version if activation else None


def written_under(ref: Ref, record: Record, version: int) -> str | None:
    """Return the schema version that a record names or, failing that, the one that was active when it was written."""
    if not ref.store.has_schema or not is_record(record.fields):
        return None
    named = record.fields.get("schema_version")
    return schema_version_at(ref, version) if named is None else str(named)


def activate_schema(
    ref: Ref,
    schema: SchemaVersion,
    version: int,
    *,
    withdrawn: Iterable[str] = (),
    deferred: Mapping[str, Retrieval] | None = None,
) -> None:
    """Make `schema` active on the ref from `version` on. Call it in the transaction of that version's batch.

    `deferred` maps a kind to the earlier retrieval policy that a canary keeps using for it. `withdrawn` has the schema
    versions that records may no longer name.
    """
    before, kinds = rules_at(ref), stored_schema(schema.source).kind_names
    SchemaActivation.objects.create(
        branch_id=ref.branch_id,
        schema=schema,
        data_version=version,
        deferred={kind: plain(policy) for kind, policy in (deferred or {}).items()},
        retired=sorted({*before.retired, *before.schema.kinds} - kinds) if before else [],
        lineage=sorted({*before.lineage, before.schema.version} - {schema.version, *withdrawn}) if before else [],
    )
    Store.objects.filter(id=ref.store.id).update(has_schema=True)
    ref.store.has_schema = True


def schema_to_inherit(branch: Ref, main_version: int) -> SchemaActivation | None:
    """Return main's schema activation if syncing the branch up to `main_version` would change its schema."""
    if not branch.branch or branch.branch.managed:
        return None
    main, own = activation_at(branch.store.main, main_version), activation_at(branch)
    return main if main and (own is None or own.schema_id != main.schema_id) else None


def inherit_schema(branch: Ref, main_version: int, version: int) -> None:
    """Activate main's schema on the branch at `version`, if the sync up to `main_version` changes it."""
    if main := schema_to_inherit(branch, main_version):
        main.pk, main.branch_id, main.data_version = None, branch.branch_id, version
        main.save(force_insert=True)


def require_valid(rules: Rules | None, records: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
    """Raise `InvalidInput` for the first (path, fields) pair that does not fit the schema."""
    for path, fields in records if rules else ():
        if rules and (fault := next(rules.faults(fields), None)):
            raise InvalidInput(
                "{path} does not fit schema {version}: {fault}", path=path, version=rules.schema.version, fault=fault
            )
