"""Declares the revisions that pruning must keep for the ledger, and the columns that forgetting must redact."""

from django.db.models import Exists, OuterRef, Q

from memory.db.retention import Columns, declare
from memory.ledger import models
from memory.ledger.refs import branches_of


def current_at(column: str) -> Q:
    """Return a condition for a subquery: the outer revision is the current one at the version in `column`."""
    return Q(**{f"{column}__gte": OuterRef("data_version"), f"{column}__lt": OuterRef("valid_until")})


def _needed_by_the_ledger(store: models.Store) -> Q:
    """Match the revisions that an open alert, a tag, a branch or a file on disk still needs."""
    tags, branches = models.Tag.objects.filter(store=store), branches_of(store)
    flagged = models.Alert.revisions.through.objects.filter(alert__closed_at=None)
    follows = flagged.filter(revision__memory=OuterRef("memory"), revision__data_version=OuterRef("valid_until"))
    return Q(
        Exists(flagged.filter(revision=OuterRef("id")))
        | Exists(follows)
        | Q(Exists(tags.filter(current_at("data_version"))), branch_id=store.main_branch_id)
        | Exists(branches.filter(current_at("fork_version"), parent=OuterRef("branch")))
        | Exists(branches.filter(current_at("synced_version"), parent=OuterRef("branch")))
        | Exists(branches.filter(current_at("merged_version"), id=OuterRef("branch")))
        | Exists(models.TrackedFile.objects.filter(revision=OuterRef("id")))
        | Exists(models.Swap.objects.filter(new_revision=OuterRef("id"), done_at=None))
    )


declare(
    keeps=_needed_by_the_ledger,
    columns=[
        Columns(models.Store, "id", "title description metadata"),
        Columns(models.Batch, "branch__store", "message actor author approved_by"),
        Columns(models.Revision, "branch__store", "claimed_source problem author", paths="path former_path"),
        Columns(models.LineAuthor, "revision__branch__store", "name approved_by"),
        Columns(models.Payload, "revision__branch__store", cleared="unknown_keys"),
        Columns(models.Memory, "store", cleared="unknown_keys"),
        Columns(models.Provenance, "revision__branch__store", "source tags"),
        Columns(models.Link, "revision__branch__store", paths="path"),
        Columns(models.Branch, "store", "creator", unique="name", only=~Q(parent=None)),
        Columns(models.Tag, "store", "actor", unique="name"),
        Columns(models.Alert, "store", "reason dismissed_by"),
        Columns(models.Hold, "store", "reason actor"),
        Columns(models.SchemaActivation, "branch__store", "retired lineage deferred"),
    ],
)
