"""If a query parameter were ignored, a misplaced `dry_run` would erase, and a misspelt version read the present."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from django.http import HttpRequest

from memory.errors import InvalidInput

_CHECKED_ON_ENTERING = {"branch", "task"}


def refusing_unknown_parameters(view: Callable[..., Any]) -> Callable[..., Any]:
    @cache
    def known() -> frozenset[str]:
        models = vars(view)["_ninja_operation"].models
        queries = [model for model in models if model.__ninja_param_source__ == "query"]
        return frozenset(name for model in queries for name in model.__ninja_flatten_map__)

    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        if unknown := request.GET.keys() - known() - _CHECKED_ON_ENTERING:
            hint = f"It has {', '.join(sorted(known())) or 'none'}."
            hint += "" if request.method == "GET" else " Other input goes in the JSON body."
            raise InvalidInput(f"This route has no query parameter {min(unknown)[:100]!r}. {hint}")
        return view(request, **arguments)

    return checked
