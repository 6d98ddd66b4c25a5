"""The search index. It follows the ledger with a cursor, and can be rebuilt from it."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from pgvector.django import VectorField

from memory.ledger.models import OPEN, Line, Memory, Store


class Passage(models.Model):
    """Each distinct passage of a store's whole history, once."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    digest = models.CharField(max_length=64)
    text = models.TextField()
    terms = ArrayField(models.TextField())
    counts = ArrayField(models.SmallIntegerField(), help_text="How often each of the terms occurs")
    length = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "digest"], name="one_passage_a_text")]
        indexes = [GinIndex(fields=["terms"], name="passage_by_term")]


class Occurrence(models.Model):
    """A range of versions in which a memory's text held a passage. A delete keeps the text, so it ends none."""

    line = models.ForeignKey(Line, models.CASCADE, db_index=False)
    memory = models.ForeignKey(Memory, models.CASCADE)
    passage = models.ForeignKey(Passage, models.CASCADE)
    valid_from = models.BigIntegerField()
    valid_until = models.BigIntegerField(default=OPEN)


class Totals(models.Model):
    """The size of a line's live text from a version on, which word scores need."""

    line = models.ForeignKey(Line, models.CASCADE, db_index=False)
    data_version = models.BigIntegerField()
    passages = models.BigIntegerField()
    terms = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["line", "data_version"], name="one_total_a_version")]


class IndexCursor(models.Model):
    """The last revision in the word index, in the order of version and id."""

    line = models.OneToOneField(Line, models.CASCADE, primary_key=True)
    data_version = models.BigIntegerField(default=-1)
    revision_id = models.BigIntegerField(default=0)


class Embedding(models.Model):
    """There is a row for each head passage. One without a vector is waiting."""

    passage = models.OneToOneField(Passage, models.CASCADE, primary_key=True)
    store = models.ForeignKey(Store, models.CASCADE)
    model = models.TextField(default="")
    vector = VectorField(null=True)

    class Meta:
        indexes = [models.Index(fields=["store", "passage"], condition=Q(vector=None), name="embedding_waiting")]
