"""Querysets of a ref's whole history. On a branch, that includes what it inherits from main up to the fork."""

from typing import Any, Self

from django.db.models import BigIntegerField, Func, Q, QuerySet
from django.db.models.lookups import GreaterThan

from memory.ledger.branch_sql import inherited_columns
from memory.ledger.models import OPEN, Batch, Branch, Ref, Revision, Store

_ON_BRANCH = {"branch_id": "on_branch_id", "valid_until": "on_branch_valid_until", "path_until": "on_branch_path_until"}
"""The fields of an inherited revision that a branch shows differently, each with the annotation that replaces it."""


class _OnBranch(Func):
    """The value that a branch shows in one of a revision's columns."""

    output_field = BigIntegerField()

    def __init__(self, branch: Branch, column: str, few_rows: bool) -> None:
        super().__init__("id")
        self._branch, self._column, self._few_rows = branch, column, few_rows

    def as_sql(self, compiler: Any, *args: Any, **options: Any) -> Any:
        row = compiler.compile(self.get_source_expressions()[0])[0].removesuffix('."id"')
        inherited = inherited_columns(self._branch, row, few_rows=self._few_rows)[self._column]
        return f"CASE WHEN {row}.line_id = {self._branch.id:d} THEN {row}.{self._column} ELSE {inherited} END", []


def _renamed(argument: Any) -> Any:
    """Rewrite a query's argument to use the branch's values: `valid_until` becomes `on_branch_valid_until`, etc."""
    if isinstance(argument, Q):
        _, children, options = argument.deconstruct()
        return Q(*map(_renamed, children), **options)
    if isinstance(argument, tuple):
        return _renamed(argument[0]), argument[1]
    if isinstance(argument, str) and (field := argument.lstrip("-").partition("__")[0]) in _ON_BRANCH:
        return argument.replace(field, _ON_BRANCH[field], 1)
    return argument


class _BranchRevisions(QuerySet[Revision]):
    """Lets callers name the fields of `_ON_BRANCH` as on main. Django refuses an annotation with a field's name."""

    def filter(self, *args: Any, **kwargs: Any) -> Self:
        return super().filter(_renamed(Q(*args, **kwargs)))

    def exclude(self, *args: Any, **kwargs: Any) -> Self:
        return super().exclude(_renamed(Q(*args, **kwargs)))

    def order_by(self, *fields: Any) -> Self:
        return super().order_by(*map(_renamed, fields))

    def values_list(self, *fields: Any, **options: Any) -> Any:
        return super().values_list(*map(_renamed, fields), **options)


def revisions_of(ref: Ref) -> QuerySet[Revision]:
    """Return the ref's revisions of all versions, for reading only.

    On a branch, `valid_until` and `path_until` are right in instances, `filter`, `exclude`, `order_by` and
    `values_list`. Do not name them in `values` or in an expression such as `OuterRef`, which would give main's.
    """
    if ref.branch is None:
        return Revision.objects.filter(branch_id=ref.branch_id)
    return _BranchRevisions(Revision).filter(_in_history(ref)).annotate(**branch_values(ref.branch))


def branch_values(branch: Branch, *, few_rows: bool = False) -> dict[str, Func]:
    """Return the annotations that give instances of `Revision` the values that the branch shows."""
    return {name: _OnBranch(branch, field.replace("branch", "line"), few_rows) for field, name in _ON_BRANCH.items()}


def own_and_inherited(branch: Branch, version: int) -> tuple[Q, Q]:
    """Return filters for the revisions at the branch's paths at a version: those it wrote, and those it inherits.

    An index has each part in the order of its paths, but none has both. Read only a page of the inherited part, since
    each of its rows costs an index lookup.
    """
    version, at_fork = min(version, OPEN - 1), min(version, branch.fork)
    own = Q(branch=branch.id, data_version__lte=version, path_until__gt=version)
    on_main = Q(branch=branch.parent_id, data_version__lte=at_fork, path_until__gt=at_fork)
    return own, on_main & Q(GreaterThan(_OnBranch(branch, "path_until", few_rows=True), version))


def batches_of(ref: Ref) -> QuerySet[Batch]:
    return Batch.objects.filter(_in_history(ref))


def _in_history(ref: Ref) -> Q:
    own, branch = Q(branch=ref.branch_id), ref.branch
    return own | Q(branch=branch.parent_id, data_version__lte=branch.fork) if branch else own


def branches_of(store: Store) -> QuerySet[Branch]:
    """Return the store's branches, without main and the deleted ones."""
    return Branch.objects.filter(store=store, parent__isnull=False, deleted_at=None)


def ref_of_batch(ref: Ref, version: int) -> Ref:
    """Return `ref` if its history has this batch, or else the ref that does. The caller must see all refs."""
    if batches_of(ref).filter(data_version=version).exists():
        return ref
    return ref.store.ref(Branch.objects.filter(store=ref.store, batch__data_version=version).first() or ref.branch)


def is_inherited(ref: Ref, revision: Revision) -> bool:
    return ref.branch is not None and revision.data_version <= ref.branch.fork
