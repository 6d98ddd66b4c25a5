"""The search index. It follows the ledger with a cursor, and can be rebuilt from it.

The large tables have no foreign key constraints, whose checks would double the time of a bulk load.
Whoever adds or removes their rows must have the store's WORD_INDEX lock.

A store can have a keyword index for each version of the tokenizer. The column `tokenizer` says to which a row belongs.
"""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from pgvector.django import VectorField

from memory.ledger.models import BYTE_ORDER, OPEN, Branch, Memory, Revision, Store

NO_MODEL = 0


class Passage(models.Model):
    """A distinct passage of a store's history. It is stored once, however many texts contain it."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False, db_constraint=False)
    digest = models.BinaryField()
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "digest"], name="one_passage_a_text")]


class Occurrence(models.Model):
    """A range of versions in which a memory's text contained a passage. Deleting the memory does not end it."""

    pk = models.CompositePrimaryKey("branch_id", "number", "tokenizer")
    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False, db_constraint=False)
    number = models.IntegerField()  # Its id within the branch. These count up, so that scores fit in an array
    memory = models.ForeignKey(Memory, models.DO_NOTHING, db_constraint=False)
    passage = models.ForeignKey(Passage, models.DO_NOTHING, db_constraint=False)
    length = models.SmallIntegerField()  # The number of terms
    valid_from = models.BigIntegerField()
    valid_until = models.BigIntegerField(default=OPEN)
    tokenizer = models.SmallIntegerField()
    is_label = models.BooleanField(default=False)  # The passage is the memory's path and field values


class PostingBlock(models.Model):
    """A piece of one term's posting log, with its entries packed as `index/postings.py` describes."""

    pk = models.CompositePrimaryKey("branch_id", "term", "tokenizer", "block_id")
    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False, db_constraint=False)
    term = models.TextField(db_collation=BYTE_ORDER)
    block_id = models.BigIntegerField(db_column="seal")  # 0 for the block that is still growing
    since = models.BigIntegerField()  # No entry in the block is older than this version
    events = models.BinaryField()
    tokenizer = models.SmallIntegerField()


class FieldKeys(models.Model):
    """The hashes by which a field filter finds a revision. A revision without fields has no row."""

    revision = models.OneToOneField(Revision, models.DO_NOTHING, primary_key=True, db_constraint=False)
    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False, db_constraint=False)
    keys = ArrayField(models.BigIntegerField())

    class Meta:
        indexes = [GinIndex(fields=["keys"], name="revision_by_field")]


class Totals(models.Model):
    """The number of live passages and terms on a branch from a version on, which BM25 needs."""

    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False)
    data_version = models.BigIntegerField()
    passages = models.BigIntegerField()
    terms = models.BigIntegerField()
    tokenizer = models.SmallIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["branch", "tokenizer", "data_version"], name="one_total_a_version")
        ]


class IndexCursor(models.Model):
    """The last revision that the keyword index contains, in the order of version and id."""

    pk = models.CompositePrimaryKey("branch_id", "tokenizer")
    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False)
    tokenizer = models.SmallIntegerField()
    data_version = models.BigIntegerField(default=-1)
    revision_id = models.BigIntegerField(default=0)
    occurrences = models.IntegerField(default=0)  # The id (`number`) that the next occurrence gets
    erasures = models.BigIntegerField(default=0)  # How many erased revisions have been removed from the index


class FormerTokenizer(models.Model):
    """An earlier version of the tokenizer with which a store was indexed. A new store has no row."""

    store = models.ForeignKey(Store, models.CASCADE)
    tokenizer = models.SmallIntegerField()
    # The last version at which its index answered searches. It is OPEN until the next index is complete.
    served_until = models.BigIntegerField(default=OPEN)


class EmbeddingModel(models.Model):
    """An embedding model that has been used. Only vectors from the same model can be compared."""

    name = models.TextField()
    probe = VectorField()  # The vector of a fixed sentence, which tells apart two models of one name


class Embedding(models.Model):
    """A passage's vector. A row whose `model` is not the current one is waiting to be embedded."""

    passage = models.OneToOneField(Passage, models.DO_NOTHING, primary_key=True, db_constraint=False)
    store = models.ForeignKey(Store, models.CASCADE, db_index=False, db_constraint=False)
    model = models.IntegerField(db_default=NO_MODEL)  # The id of an `EmbeddingModel`
    vector = VectorField(null=True)
    refused_by = models.IntegerField(db_default=NO_MODEL)  # The model that `failures` counts for
    failures = models.SmallIntegerField(db_default=0)
    retry_at = models.BigIntegerField(db_default=0)

    class Meta:
        indexes = [
            models.Index(fields=["store", "model", "passage"], name="embedding_by_model"),
            models.Index(fields=["store"], condition=models.Q(failures__gt=0), name="embedding_refused"),
        ]


class ExactAnswer(models.Model):
    """The ranking that an `exact=true` vector search first got, which later ones must repeat."""

    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False)
    question = models.CharField(max_length=64)  # A hash of the query, the filters and the version
    model = models.ForeignKey(EmbeddingModel, models.CASCADE, db_index=False)
    revisions = ArrayField(models.BigIntegerField())  # Best first, as far as anyone has paged
    tokenizer = models.SmallIntegerField()  # 0 if release 0.1.0 gave the answer
    asked_at = models.BigIntegerField()  # The time of the last such search, as a version

    class Meta:
        constraints = [models.UniqueConstraint(fields=["branch", "question"], name="one_answer_a_question")]


class DroppedAnswers(models.Model):
    """Records that some of a store's exact answers from one model and tokenizer were dropped, to bound their number."""

    store = models.ForeignKey(Store, models.CASCADE)
    model = models.ForeignKey(EmbeddingModel, models.CASCADE, db_index=False)
    tokenizer = models.SmallIntegerField()
    last_version = models.BigIntegerField()  # None of them was about a later version

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "model", "tokenizer"], name="one_record_of_drops")]
