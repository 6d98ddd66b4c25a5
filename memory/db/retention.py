"""The registry of what pruning must keep and forgetting must erase. Each app declares its part in `retention.py`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Model, Q, QuerySet
from django.utils.module_loading import autodiscover_modules

# The ledger's `Store`, which lies in a layer above this one.
Store = Any


@dataclass(frozen=True)
class Columns:
    """The columns of one table that can contain a user's words. Column names are separated by spaces."""

    model: type[Model]
    store_lookup: str
    """The lookup that leads from a row to its store."""
    text: str = ""
    """String, bytes and JSON columns, in which the forgotten phrase is replaced."""
    paths: str = ""
    """Columns with a path. A path that contains the phrase is replaced by one that the store has never used."""
    unique: str = ""
    """Text columns that must stay unique. The phrase is replaced, and the row's id is added."""
    cleared: str = ""
    """Columns that are emptied if they contain the phrase."""
    only: Q = field(default_factory=Q)
    """A filter for the rows that forgetting may change."""
    shared: Q = field(default_factory=Q)
    """A filter for rows that belong to no store. They are redacted when any store forgets a phrase."""
    parse: Callable[[Any], object] | None = None
    """A validator that raises for an invalid row. A column keeps the phrase if redacting it would fail this."""
    all_or_none: bool = False
    """If one column of a row has to keep the phrase, leave the row's other columns unchanged too."""
    json_names: Callable[[dict[str, Any]], dict[str, str]] = lambda row: {}
    """Gets a row, and maps each column whose JSON format depends on the row to the name of that format."""

    @property
    def names(self) -> list[str]:
        return f"{self.text} {self.paths} {self.unique} {self.cleared}".split()

    def rows(self, store: Store) -> QuerySet[Any]:
        return QuerySet(self.model).filter(Q((self.store_lookup, store.id)) | self.shared, self.only)


@dataclass(frozen=True)
class AppRetention:
    """One app's declaration of what pruning must keep and forgetting must erase."""

    columns: Collection[Columns] = ()
    """The columns in which forgetting looks for a phrase."""
    keeps: Callable[[Store], Q] = lambda store: Q()
    """Returns the condition on a `Revision` under which pruning must keep its text."""
    count_evidence: Callable[[Store, datetime], int] = lambda store, before: 0
    """Returns how many prompts and tool calls `prune_evidence` would erase."""
    prune_evidence: Callable[[Store, datetime], int] = lambda store, before: 0
    """Erases the evidence of sessions from before a time, and returns the count. It runs in a transaction."""
    on_forget: Callable[[Store, Collection[int], Collection[str]], None] = lambda store, memories, paths: None
    """Runs before forgetting erases any revision. It gets the ids and paths of the memories to be erased whole."""
    on_erased: Callable[[Store], None] = lambda store: None
    """Runs after texts were pruned or forgotten, to erase what was derived from them. It must be safe to repeat."""


_declared: list[AppRetention] = []


def declare(**fields: Any) -> None:
    """Register the calling app's retention. The arguments are the fields of `AppRetention`."""
    _declared.append(AppRetention(**fields))


def declarations() -> list[AppRetention]:
    autodiscover_modules("retention")
    return _declared


def all_columns() -> list[Columns]:
    return [columns for app in declarations() for columns in app.columns]


def erase_derived_data(store: Store) -> None:
    """Have every app erase what it derived from pruned or forgotten texts, such as search index entries."""
    for app in declarations():
        app.on_erased(store)
