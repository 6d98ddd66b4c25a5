"""The progress and the lookup tables of the checks. The findings themselves are rows of the ledger's `Alert` table."""

from collections.abc import Iterable

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models

from memory.ledger.models import Memory, Revision, Store


class CheckCursor(models.Model):
    """How far one check has followed the ledger of a store's main branch."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    name = models.CharField(max_length=32)
    rules_version = models.IntegerField()
    # The last checked revision. `revision_id` is OPEN once the whole batch is checked.
    data_version = models.BigIntegerField(default=-1)
    revision_id = models.BigIntegerField(default=0)
    backfill_until = models.BigIntegerField()  # Findings up to this version are old history, and get no notice
    erasures = models.BigIntegerField(default=0)  # How many revisions were erased at the last clean-up
    checkpoint = models.CharField(max_length=64, default="", db_default="")  # The last value of `Check.checkpoints`

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "name"], name="one_cursor_a_check")]

    @property
    def position(self) -> tuple[int, int]:
        return self.data_version, self.revision_id

    def queue_rechecks(self, memory_ids: Iterable[int]) -> None:
        """Have the check examine these memories again in its next steps."""
        rechecks = [Recheck(cursor=self, memory_id=memory_id) for memory_id in memory_ids]
        Recheck.objects.bulk_create(rechecks, batch_size=5000, ignore_conflicts=True)


class Recheck(models.Model):
    """A memory that a check must examine again, because another memory has changed."""

    cursor = models.ForeignKey(CheckCursor, models.CASCADE, db_index=False, related_name="rechecks")
    memory = models.ForeignKey(Memory, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cursor", "memory"], name="one_recheck_a_memory")]


class IndexedStatement(models.Model):
    """A statement in the current text of a memory on main, as the check for duplicates and contradictions needs it."""

    store = models.ForeignKey(Store, models.CASCADE, db_constraint=False)
    memory = models.ForeignKey(Memory, models.DO_NOTHING, related_name="+", db_constraint=False)
    revision = models.ForeignKey(Revision, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    written_at = models.BigIntegerField()  # The version that wrote the statement
    line = models.IntegerField()
    # The other fields of `Statement`. Each word is the letter of its kind and its stem, and spaces separate them.
    block = models.IntegerField()
    is_complete = models.BooleanField()
    is_part = models.BooleanField()
    needs_context = models.BooleanField()
    words = models.TextField()
    title = ArrayField(models.IntegerField())
    heading = ArrayField(models.IntegerField())
    owners = ArrayField(models.BigIntegerField())
    keys = ArrayField(models.BigIntegerField())  # The buckets that it is in

    class Meta:
        # Every lookup would have to scan the list of pending entries that `fastupdate` keeps.
        indexes = [GinIndex(fields=["keys"], name="statement_by_key", fastupdate=False)]


class Judgement(models.Model):
    """The chat model's verdict on two statements. It is erased with their revisions, unless the heads have both."""

    store = models.ForeignKey(Store, models.CASCADE, db_constraint=False, db_index=False)
    kind = models.CharField(max_length=32)  # "duplicate", "contradiction", or empty for neither
    hash = models.CharField(max_length=32)  # Of a statement's words. It is the smaller of the two hashes.
    memory = models.ForeignKey(Memory, models.DO_NOTHING, related_name="+", db_constraint=False)
    revision = models.ForeignKey(Revision, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    other_hash = models.CharField(max_length=32)
    other_memory = models.ForeignKey(Memory, models.DO_NOTHING, related_name="+", db_constraint=False)
    other_revision = models.ForeignKey(
        Revision, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )

    class Meta:
        indexes = [models.Index(fields=["store", "hash", "other_hash"], name="judgement_by_hashes")]

    @property
    def sides(self) -> list[tuple[int, str]]:
        """The memory's id and the hash of each statement."""
        return [(self.memory_id, self.hash), (self.other_memory_id, self.other_hash)]


class JudgingCursor(models.Model):
    """How far the chat model has judged a store's statements, and how often it was asked on the last day of use."""

    store = models.OneToOneField(Store, models.CASCADE, primary_key=True, related_name="+")
    # The last judged `IndexedStatement`. Those are written under the store's findings lock, so ids commit in order.
    statement_id = models.BigIntegerField(default=0)
    day = models.DateField(null=True)  # In UTC
    questions = models.IntegerField(default=0)


class KeyKind(models.IntegerChoices):
    PATH = 1  # The memory's path, or an end of it by which a wiki link can name it
    LINK = 2  # A path, or an end of one, that the memory links to
    IDENTIFIER = 3  # A URL, an address or an account number that the memory has had
    UNDONE = 4  # A statement that a rollback, a revert or a restore removed from the memory


class MemoryKey(models.Model):
    """A hash of something in a revision of main, by which a check finds the memory. It is erased with the revision."""

    store = models.ForeignKey(Store, models.CASCADE, db_constraint=False)
    kind = models.SmallIntegerField(choices=KeyKind)
    key = models.BigIntegerField()  # The store's id is part of what is hashed
    memory = models.ForeignKey(Memory, models.DO_NOTHING, related_name="+", db_constraint=False)
    revision = models.ForeignKey(Revision, models.DO_NOTHING, related_name="+", db_constraint=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "kind", "memory"], name="one_key_a_memory")]


class RejectedKey(models.Model):
    """A hash of a statement that a rejected proposal would have added. The key 0 marks the proposal as indexed."""

    store = models.ForeignKey(Store, models.CASCADE, db_constraint=False)
    proposal_id = models.BigIntegerField(db_index=True)
    key = models.BigIntegerField(db_index=True)
    rejected_at = models.BigIntegerField()  # The time, as a version
