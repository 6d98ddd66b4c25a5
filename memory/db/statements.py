"""A prepared SQL statement as a value, so that statements of several packages can share one round trip."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple


class Statement(NamedTuple):
    """A statement that has not run yet. `sql.together` runs it. An empty text stands for nothing to do."""

    text: str
    parameters: Sequence[Any] = ()
    read: Callable[[list[Any]], Any] | None = None
    """Turns the statement's rows into its result. Without it the result is None, and PostgreSQL may skip a SELECT."""
    replan: bool = False
    """Whether the best query plan depends on the parameters' values."""


def among(
    text: str, keys: Collection[int] | Collection[str], *earlier: Any, read: Callable[[list[Any]], Any] | None = None
) -> Statement:
    """Return a statement whose parameters are `earlier` and then `ANY(%s)` for `keys`. With no keys, it has no rows.

    For a single key, `ANY` becomes a plain comparison, since PostgreSQL would not cache the plan for an array of one.
    """
    if len(keys) == 1:
        return Statement(text.replace("ANY(%s)", "%s"), [*earlier, *keys], read)
    return Statement(text.replace("ANY(%s)", "ANY(%b)") if keys else "", [*earlier, list(keys)], read, replan=True)


def first_row(rows: list[Any]) -> Any:
    return rows[0] if rows else None


def first_value(rows: list[Any]) -> Any:
    return rows[0][0] if rows else None
