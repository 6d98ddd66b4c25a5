from django.contrib.postgres.fields import ArrayField
from django.db import models

from memory.access.models import Token
from memory.ledger.models import Branch, Store


class Machine(models.Model):
    """A machine that syncs one folder of a branch as one actor, as its last round of sync left it."""

    store = models.ForeignKey(Store, models.CASCADE)
    branch = models.ForeignKey(Branch, models.CASCADE, db_index=False)
    # A hash of the actor, the name and the prefix. Rows stay distinct when forgetting makes their names equal.
    key = models.CharField(max_length=64)
    name = models.TextField()
    agent = models.TextField()
    prefix = models.TextField()
    read_prefixes = ArrayField(models.TextField())  # The parts of `prefix` that its token may read
    actor = models.TextField()
    actor_reference = models.CharField(max_length=32)
    token = models.ForeignKey(Token, models.CASCADE, null=True)
    data_version = models.BigIntegerField()  # It was sent every change up to this version
    proposals = ArrayField(models.BigIntegerField())  # The ids of the proposals for whose decision it waited
    last_seen_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["branch", "key"], name="one_row_a_machine")]
