"""If a query parameter were ignored, a misplaced `dry_run` would erase, and a misspelt version read the present."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from django.http import HttpRequest

from memory.core.errors import InvalidInput
from memory.ledger.models import MAIN
from memory.ledger.ref_lookup import UnknownBranch

# A client sends its branch with every request. These topics accept one, though not each of their routes lists it.
_TOPICS_OF_BRANCHES = ("console.api.review.tasks", "console.api.review.proposals", "console.api.review.branches")
# So does this route, with which a client finds its store.
_LIST_OF_STORES = "list_stores"


def refusing_unknown_parameters(view: Callable[..., Any]) -> Callable[..., Any]:
    @cache
    def known() -> frozenset[str]:
        models = vars(view)["_ninja_operation"].models
        queries = [model for model in models if model.__ninja_param_source__ == "query"]
        return frozenset(name for model in queries for name in model.__ninja_flatten_map__)

    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        unknown = request.GET.keys() - known()
        accepts_branch = view.__module__ in _TOPICS_OF_BRANCHES or view.__name__ == _LIST_OF_STORES
        if accepts_branch or set(request.GET.getlist("branch")) <= {"", MAIN}:
            unknown.discard("branch")
        if unknown:
            hint = f"It has {', '.join(sorted(known())) or 'none'}."
            hint += "" if request.method == "GET" else " Other input goes in the JSON body."
            hint += " To read what a task saw, give its data_version." if "task" in unknown else ""
            raise InvalidInput(f"This route has no query parameter {min(unknown)[:100]!r}. {hint}")
        try:
            return view(request, **arguments)
        except UnknownBranch as error:
            if "branch" in known() or error.detail.values["name"] != request.GET.get("branch"):
                raise
            raise InvalidInput(error.detail) from None

    return checked
