"""A store's schema versions, and which of them is active on each branch."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from memory.ledger.models.stores import Branch, Store


class SchemaVersion(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    version = models.TextField()
    source = models.TextField(help_text="YAML")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "version"], name="one_schema_a_version")]


class SchemaActivation(models.Model):
    """Makes a schema active on a branch from one batch on."""

    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id")
    schema = models.ForeignKey(SchemaVersion, models.CASCADE)
    data_version = models.BigIntegerField()
    retired = ArrayField(models.TextField(), help_text="Kinds that earlier schemas had, and this one lacks")
    lineage = ArrayField(models.TextField(), help_text="Earlier versions that were not rolled back")
    held = models.JSONField(default=dict, help_text="In a canary: by kind, the earlier retrieval policy that it keeps")

    class Meta:
        db_table = "ledger_enactment"
