"""The addresses of the memory stores API."""

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path

from console.api.memory_stores import memories, stores, versions
from console.api.memory_stores.routing import by_method
from console.http.errors import error_response
from memory.core.errors import NotFound

_STORE = "memory_stores/<store_id>"


def _no_route(request: HttpRequest) -> HttpResponse:
    error = NotFound("There is nothing at this address. Of Anthropic's API, Pastview has only /v1/memory_stores.")
    return error_response(error, request.path_info)


urlpatterns = [
    path("memory_stores", by_method(GET=stores.list_stores, POST=stores.create_store)),
    path(_STORE, by_method(GET=stores.get_store, POST=stores.update_store, DELETE=stores.delete_store)),
    path(f"{_STORE}/archive", by_method(POST=stores.archive_store)),
    path(f"{_STORE}/memories", by_method(GET=memories.list_memories, POST=memories.create_memory)),
    path(
        f"{_STORE}/memories/<memory_id>",
        by_method(GET=memories.get_memory, POST=memories.update_memory, DELETE=memories.delete_memory),
    ),
    path(f"{_STORE}/memory_versions", by_method(GET=versions.list_memory_versions)),
    path(f"{_STORE}/memory_versions/<version_id>", by_method(GET=versions.get_memory_version)),
    path(f"{_STORE}/memory_versions/<version_id>/redact", by_method(POST=versions.redact_memory_version)),
    re_path("", _no_route),
]
