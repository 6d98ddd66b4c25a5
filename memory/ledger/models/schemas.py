"""A store's schema versions, and which of them is active on each branch."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from memory.ledger.models.stores import Branch, Store


class SchemaVersion(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    version = models.TextField()
    source = models.TextField()  # YAML

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "version"], name="one_schema_a_version")]


class SchemaActivation(models.Model):
    """Makes a schema active on a branch from one batch on."""

    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id")
    schema = models.ForeignKey(SchemaVersion, models.CASCADE)
    data_version = models.BigIntegerField()
    retired = ArrayField(models.TextField())  # Kinds that earlier schemas had, and this one lacks
    lineage = ArrayField(models.TextField())  # Earlier schema versions that were not rolled back
    deferred = models.JSONField(default=dict, db_column="held")  # In a canary, the earlier policy that each kind keeps

    class Meta:
        db_table = "ledger_enactment"
