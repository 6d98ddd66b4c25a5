"""Restricts a token to the paths under its prefix. No other module compares a path with a token's prefix."""

from dataclasses import dataclass

from django.db.models import F, Q, Value
from django.db.models.lookups import StartsWith

from memory.core.errors import Forbidden


@dataclass(frozen=True)
class Visibility:
    """The paths that a caller may see and change: those that start with `prefix`."""

    prefix: str = ""
    """A token's prefix is a folder with its final slash. The empty prefix allows every path."""

    @property
    def restricted(self) -> bool:
        return bool(self.prefix)

    def allows(self, path: str) -> bool:
        return path.startswith(self.prefix)

    def require(self, path: str) -> None:
        if not self.allows(path):
            raise Forbidden("{path} is outside this token's prefix, {prefix}.", path=path, prefix=self.prefix)

    def narrow(self, prefix: str) -> "Visibility":
        """Return the visibility of the allowed paths that also start with `prefix`, which may be `NO_PATHS`."""
        if self.allows(prefix):
            return Visibility(prefix)
        return self if self.prefix.startswith(prefix) else NO_PATHS

    def q(self, field: str = "path") -> Q:
        """Return a filter for the rows whose `field` is an allowed path. It is never empty, so it can be negated."""
        return Q((f"{field}__startswith", self.prefix))

    @property
    def parameters(self) -> dict[str, str]:
        """The parameters of a statement that contains `visible_sql`."""
        return {"visible_prefix": self.prefix}


ALL_PATHS = Visibility()
NO_PATHS = Visibility("/")
"""Paths are relative, so none starts with a slash."""


def visible_sql(path: str = "path", prefix: str = "%(visible_prefix)s") -> str:
    """Return the SQL condition that the expression `path` is allowed. By default it needs `Visibility.parameters`."""
    return f"starts_with({path}, {prefix})"


def prefix_allows(path: str) -> Q:
    """Return a filter for the rows, such as tasks, whose stored `prefix` allows `path`."""
    return Q(StartsWith(Value(path), F("prefix")))
