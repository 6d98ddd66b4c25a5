"""Sends the HTTP requests for one store. It retries those that are safe to repeat."""

import json
import random
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

import httpx2

from pastview_client._trial import refuse_change_during_trial
from pastview_client.errors import BY_STATUS, InvalidInput, PastviewError, Unavailable

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8
_SCHEME = "pastview://"


class Transport:
    _http_class: type[Any] = httpx2.Client

    def __init__(
        self, url: str, store: str | None, token: str, branch: str | None, timeout: float, retries: int
    ) -> None:
        # A proxy from the environment can't reach this machine's loopback, and must not see the token.
        local = httpx2.URL(url).host in ("localhost", "127.0.0.1", "::1")
        self._http = self._http_class(
            base_url=f"{url.rstrip('/')}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            params={"branch": branch} if branch else None,
            timeout=timeout,
            trust_env=not local,
        )
        self._url, self._store, self._timeout, self._retries = url, store, timeout, retries

    # Before Python 3.12, `cached_property` takes a lock that all instances share, which could block an event loop.
    @property
    def store(self) -> str:
        if self._store:
            return self._store
        names: list[str] = [item["name"] for item in _json(self._send("GET", "stores"))["items"]]
        if len(names) != 1:
            raise InvalidInput(f"Name a store. This token reaches: {', '.join(names) or 'none'}.", "invalid_input")
        self._store = names[0]
        return names[0]

    def path_of(self, uri: str) -> str:
        if not uri.startswith(_SCHEME):
            return uri
        store, _, path = uri.removeprefix(_SCHEME).partition("/")
        if unquote(store) != self.store:
            raise InvalidInput(f"{uri} is not in the store {self.store}.", "invalid_input")
        return unquote(path)

    def paths_of(self, uris: Iterable[str]) -> dict[str, str]:
        if isinstance(uris, str):
            raise InvalidInput(f"Give a list of paths, not the one string {uris!r}.", "invalid_input")
        return {uri: self.path_of(uri) for uri in uris}

    def get(self, route: str, *, patience: float = 0, **query: Any) -> Any:
        return _json(self._send("GET", self._address(route), params=_given(query), timeout=self._timeout + patience))

    def pages(self, route: str, **query: Any) -> Iterator[Any]:
        page = {"next": None}
        while True:
            yield (page := self.get(route, cursor=page["next"], **query))
            if not page["next"]:
                return

    def post(self, route: str, *, key: str | None = None, **body: Any) -> Any:
        self._refuse_during_trial(route, body)
        headers = {"Idempotency-Key": key or uuid.uuid4().hex, "Content-Type": "application/json"}
        return _json(self._send("POST", self._address(route), content=json.dumps(_given(body)), headers=headers))

    def send_once(self, method: str, route: str, **body: Any) -> Any:
        """Send a request without retries, because a repeat would act twice, or fail although the first succeeded."""
        self._refuse_during_trial(route, body)
        options = {"content": json.dumps(_given(body)), "headers": {"Content-Type": "application/json"}} if body else {}
        return _json(self._attempt(self._http.build_request(method, self._address(route), **options), stream=False))

    def lines(self, route: str, **query: Any) -> Iterator[Any]:
        response, rest = self._send("GET", self._address(route), params=_given(query), stream=True), bytearray()
        try:
            # iter_lines would also split at Unicode line separators, which a JSON string may contain.
            for chunk in self._chunks(response):
                rest += chunk
                if b"\n" in chunk:
                    *whole, rest = rest.split(b"\n")
                    yield from map(json.loads, whole)
        except httpx2.TransportError as error:
            raise Unavailable(f"The answer broke off: {error}", "unavailable") from error
        finally:
            self._release(response)

    def close(self) -> None:
        self._http.close()

    def _refuse_during_trial(self, route: str, body: dict[str, Any]) -> None:
        task = route.split("/")[1] if route.startswith("tasks/") else body.get("task")
        if not body.get("dry_run"):
            refuse_change_during_trial(self._url, self.store, task)

    def _address(self, route: str) -> str:
        return f"stores/{quote(self.store, safe='')}/{route}"

    def _send(self, method: str, address: str, *, stream: bool = False, **options: Any) -> httpx2.Response:
        request = self._http.build_request(method, address, **options)
        for attempt in range(self._retries):
            try:
                return self._attempt(request, stream)
            except Unavailable:
                self._pause(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1.5))
        return self._attempt(request, stream)

    def _attempt(self, request: httpx2.Request, stream: bool) -> httpx2.Response:
        try:
            if (response := self._exchange(request, stream)).is_success:
                return response
        except httpx2.TransportError as error:
            raise Unavailable(f"Pastview can't be reached at {self._http.base_url}: {error}", "unavailable") from error
        try:
            detail, code = response.json()["detail"], response.json()["code"]
        except (ValueError, LookupError, TypeError):
            detail, code = f"{self._http.base_url} answered {response.status_code}: {response.text[:200]}", "error"
        raise BY_STATUS.get(response.status_code, PastviewError)(detail, code, response.status_code)

    # These methods and `close` are the only ones that block. `AsyncTransport` overrides them.

    def _exchange(self, request: httpx2.Request, stream: bool) -> httpx2.Response:
        response: httpx2.Response = self._http.send(request, stream=stream)
        if not response.is_success:
            response.read()
        return response

    def _chunks(self, response: httpx2.Response) -> Iterator[bytes]:
        return response.iter_bytes()

    def _release(self, response: httpx2.Response) -> None:
        response.close()

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise PastviewError(f"{response.url} did not answer as Pastview does.", status=response.status_code) from None
