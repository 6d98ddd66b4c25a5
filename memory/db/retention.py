"""The registry of what pruning must keep and forgetting must erase. Each app declares its share in `retention.py`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Model, Q, QuerySet
from django.utils.module_loading import autodiscover_modules

# The ledger's `Store`, which lies in a layer above this one.
Store = Any


@dataclass(frozen=True)
class Columns:
    """The columns of one table that can contain a user's words. Each string lists names, with spaces between."""

    model: type[Model]
    store_lookup: str
    """The lookup that leads from a row to its store."""
    text: str = ""
    """The phrase is replaced in these strings, bytes and JSON values."""
    paths: str = ""
    """These get a path that the store has never used."""
    unique: str = ""
    """These also get the row's id, so that they stay unique."""
    cleared: str = ""
    """These are emptied."""
    only: Q = field(default_factory=Q)
    """Forgetting leaves the other rows as they are."""
    shared: Q = field(default_factory=Q)
    """Rows that belong to no store, and are redacted with each."""
    parse: Callable[[Any], object] | None = None
    """Raises if a row is invalid. A column keeps the phrase if its row would be invalid without it."""
    all_or_none: bool = False
    """If one column has to keep the phrase, the others do too."""
    json_names: Callable[[dict[str, Any]], dict[str, str]] = lambda row: {}
    """Returns, for a column whose kind of JSON depends on the row, the name of that kind."""

    @property
    def names(self) -> list[str]:
        return f"{self.text} {self.paths} {self.unique} {self.cleared}".split()

    def rows(self, store: Store) -> QuerySet[Any]:
        return QuerySet(self.model).filter(Q((self.store_lookup, store.id)) | self.shared, self.only)


@dataclass(frozen=True)
class AppRetention:
    """What one app declares."""

    columns: Collection[Columns] = ()
    """Where forgetting looks for a phrase."""
    keeps: Callable[[Store], Q] = lambda store: Q()
    """Returns the condition on a `Revision` under which pruning must keep its text."""
    on_forget: Callable[[Store, Collection[int], Collection[str]], None] = lambda store, memories, paths: None
    """Runs before forgetting erases any revision. It gets the ids and paths of the memories that go whole, if any."""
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
    for app in declarations():
        app.on_erased(store)
