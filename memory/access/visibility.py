"""Restricts a caller to the paths under its prefixes. No other module compares a path with a caller's prefixes."""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from os.path import commonprefix

from django.db.models import Q

from memory.core.errors import Forbidden

# Paths are relative, so none starts with a slash.
_MATCHES_NOTHING = "/"


@dataclass(frozen=True, init=False)
class Visibility:
    """The paths that start with one of `prefixes`: those that a caller may read, or those that it may write."""

    prefixes: tuple[str, ...]
    """Sorted, and none starts with another. A folder has its final slash. The empty prefix allows every path."""

    def __init__(self, *prefixes: str) -> None:
        outermost: list[str] = []
        for prefix in sorted(prefixes):
            if not (outermost and prefix.startswith(outermost[-1])):
                outermost.append(prefix)
        object.__setattr__(self, "prefixes", tuple(outermost))

    def __str__(self) -> str:
        return ", ".join(self.prefixes)

    def __and__(self, other: "Visibility") -> "Visibility":
        """Return the visibility of the paths that both allow."""
        return Visibility(*filter(other.allows, self.prefixes), *filter(self.allows, other.prefixes))

    @property
    def restricted(self) -> bool:
        return self.prefixes != ("",)

    @property
    def key(self) -> str | list[str]:
        """The value that stands for this visibility in stored hashes, so its form must not change."""
        return self.prefixes[0] if len(self.prefixes) == 1 else list(self.prefixes)

    def allows(self, path: str) -> bool:
        return path.startswith(self.prefixes)

    def covers(self, other: "Visibility") -> bool:
        """Return whether every path that `other` allows is allowed."""
        return all(map(self.allows, other.prefixes))

    def require(self, path: str) -> None:
        if not self.allows(path):
            raise Forbidden("{path} is outside the folders that you may read: {folders}", path=path, folders=str(self))

    def narrow(self, prefix: str) -> "Visibility":
        """Return the visibility of the allowed paths that also start with `prefix`, which may be `NO_PATHS`."""
        return self & Visibility(prefix)

    def q(self, field: str = "path") -> Q:
        """Return a filter for the rows whose `field` is an allowed path. It is never empty, so it can be negated."""
        return reduce(or_, (Q((f"{field}__startswith", prefix)) for prefix in self.prefixes or [_MATCHES_NOTHING]))

    def q_of_start(self, field: str, length_field: str) -> Q:
        """Return a filter for the rows in which the first `length_field` characters of `field` are an allowed path."""
        prefixes = self.prefixes or [_MATCHES_NOTHING]
        return reduce(or_, (Q((f"{field}__startswith", p), (f"{length_field}__gte", len(p))) for p in prefixes))

    @property
    def parameters(self) -> dict[str, str | list[str] | None]:
        """The parameters of a statement that contains `visible_sql`."""
        return {
            "visible_prefix": commonprefix(self.prefixes or [_MATCHES_NOTHING]),  # noqa: RUF071
            "visible_prefixes": list(self.prefixes) if len(self.prefixes) > 1 else None,
        }


ALL_PATHS = Visibility("")
NO_PATHS = Visibility()


def visible_sql(path: str = "path") -> str:
    """Return the SQL condition that the expression `path` is allowed. It needs `Visibility.parameters`."""
    # An index can serve the first test, and with one prefix the planner drops the second.
    several = "%(visible_prefixes)s::text[]"
    return (
        f"(starts_with({path}, %(visible_prefix)s)"
        f" AND CASE WHEN {several} IS NULL THEN true ELSE {path} ^@ ANY({several}) END)"
    )
