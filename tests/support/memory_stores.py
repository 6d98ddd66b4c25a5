"""Anthropic's SDK, with strict response validation, against this process or a server on loopback."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connections
from django.test import Client

from console.api.memory_stores.ids import store_id
from tests.support.bench import answer_with

INVALID, NOT_FOUND = (400, "invalid_request_error"), (404, "not_found_error")
FORBIDDEN, CONFLICT = (403, "permission_error"), (409, "conflict_error")
STALE, TAKEN = (409, "memory_precondition_failed_error"), (409, "memory_path_conflict_error")


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def answer(request):
    import httpx2

    return answer_with(Client(enforce_csrf_checks=True), request, httpx2.Response)


def _options(api):
    return {"base_url": "http://127.0.0.1:9", "api_key": api.token, "_strict_response_validation": True}


def sdk(api, handle=answer):
    """Return the SDK's `memory_stores`, with the token of a `StoreApi`. No request leaves the process."""
    import anthropic
    import httpx2

    http = httpx2.Client(transport=httpx2.MockTransport(handle))
    return anthropic.Anthropic(**_options(api), http_client=http).beta.memory_stores


@contextmanager
def async_client(api):
    """Yield an `AsyncAnthropic`. Its requests are answered in a thread, since Django refuses to query in a loop."""
    import anthropic
    import httpx2

    with ThreadPoolExecutor(1) as thread:
        transport = httpx2.MockTransport(lambda request: thread.submit(answer, request).result())
        try:
            yield anthropic.AsyncAnthropic(**_options(api), http_client=httpx2.AsyncClient(transport=transport))
        finally:
            thread.submit(connections.close_all)


def failure(call, *arguments, **options):
    """Return the SDK's error for a call that must fail."""
    import anthropic

    with pytest.raises(anthropic.APIStatusError) as raised:
        call(*arguments, **options)
    assert raised.value.body["type"] == "error"
    assert raised.value.api_message
    return raised.value


def refused(call, *arguments, **options):
    error = failure(call, *arguments, **options)
    return error.status_code, error.type


class MemoryStore:
    """The SDK's calls for one store."""

    def __init__(self, api, key, handle=answer):
        self.stores, self.id = sdk(api, handle), key
        self._memories, self._versions = self.stores.memories, self.stores.memory_versions

    @classmethod
    def of(cls, bench, api=None, handle=answer):
        return cls(api or bench, store_id(bench.store), handle)

    def create(self, path, content, **more):
        return self._memories.create(self.id, path=path, content=content, **more)

    def get(self, memory_id, **more):
        return self._memories.retrieve(memory_id, memory_store_id=self.id, **more)

    def update(self, memory_id, expected=None, **more):
        if expected is not None:
            more["precondition"] = {"type": "content_sha256", "content_sha256": sha(expected)}
        return self._memories.update(memory_id, memory_store_id=self.id, **more)

    def delete(self, memory_id, **more):
        return self._memories.delete(memory_id, memory_store_id=self.id, **more)

    def list(self, **more):
        return list(self._memories.list(self.id, **more))

    def paths(self, **more):
        return [item.path for item in self.list(**more)]

    def texts(self):
        return {item.path: item.content for item in self.list(view="full")}

    def versions(self, **more):
        return list(self._versions.list(self.id, **more))

    def version(self, version_id, **more):
        return self._versions.retrieve(version_id, memory_store_id=self.id, **more)

    def redact(self, version_id):
        return self._versions.redact(version_id, memory_store_id=self.id)
