"""Sends the HTTP requests for one store. Every request is safe to repeat, so each is retried."""

import json
import random
import time
import uuid
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

import httpx2

from pastview_client.errors import BY_STATUS, InvalidInput, PastviewError, Unavailable

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8
_SCHEME = "pastview://"


class Transport:
    def __init__(
        self, url: str, store: str | None, token: str, branch: str | None, timeout: float, retries: int
    ) -> None:
        # A proxy from the environment can't reach this machine's loopback, and must not see the token.
        local = httpx2.URL(url).host in ("localhost", "127.0.0.1", "::1")
        self._http = httpx2.Client(
            base_url=f"{url.rstrip('/')}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            params={"branch": branch} if branch else None,
            timeout=timeout,
            trust_env=not local,
        )
        self._given_store, self._timeout, self._retries = store, timeout, retries

    @cached_property
    def store(self) -> str:
        if self._given_store:
            return self._given_store
        names: list[str] = [item["name"] for item in _json(self._send("GET", "stores"))["items"]]
        if len(names) != 1:
            raise InvalidInput(f"Name a store. This token reaches: {', '.join(names) or 'none'}.", "invalid_input")
        return names[0]

    def path_of(self, uri: str) -> str:
        if not uri.startswith(_SCHEME):
            return uri
        store, _, path = uri.removeprefix(_SCHEME).partition("/")
        if unquote(store) != self.store:
            raise InvalidInput(f"{uri} is not in the store {self.store}.", "invalid_input")
        return unquote(path)

    def get(self, route: str, *, patience: float = 0, **query: Any) -> Any:
        return _json(self._send("GET", self._address(route), params=_given(query), timeout=self._timeout + patience))

    def pages(self, route: str, **query: Any) -> Iterator[Any]:
        page = {"next": None}
        while True:
            yield (page := self.get(route, cursor=page["next"], **query))
            if not page["next"]:
                return

    def post(self, route: str, *, key: str | None = None, **body: Any) -> Any:
        headers = {"Idempotency-Key": key or uuid.uuid4().hex, "Content-Type": "application/json"}
        return _json(self._send("POST", self._address(route), content=json.dumps(_given(body)), headers=headers))

    def lines(self, route: str, **query: Any) -> Iterator[Any]:
        response, rest = self._send("GET", self._address(route), params=_given(query), stream=True), bytearray()
        try:
            # iter_lines would also split at Unicode line separators, which a JSON string may contain.
            for chunk in response.iter_bytes():
                rest += chunk
                if b"\n" in chunk:
                    *whole, rest = rest.split(b"\n")
                    yield from map(json.loads, whole)
        except httpx2.TransportError as error:
            raise Unavailable(f"The answer broke off: {error}", "unavailable") from error
        finally:
            response.close()

    def close(self) -> None:
        self._http.close()

    def _address(self, route: str) -> str:
        return f"stores/{quote(self.store, safe='')}/{route}"

    def _send(self, method: str, address: str, *, stream: bool = False, **options: Any) -> httpx2.Response:
        request = self._http.build_request(method, address, **options)
        for attempt in range(self._retries):
            try:
                return self._send_once(request, stream)
            except Unavailable:
                time.sleep(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1.5))
        return self._send_once(request, stream)

    def _send_once(self, request: httpx2.Request, stream: bool) -> httpx2.Response:
        try:
            response = self._http.send(request, stream=stream)
            if response.is_success:
                return response
            response.read()
        except httpx2.TransportError as error:
            raise Unavailable(f"Pastview can't be reached at {self._http.base_url}: {error}", "unavailable") from error
        try:
            detail, code = response.json()["detail"], response.json()["code"]
        except (ValueError, LookupError, TypeError):
            detail, code = f"{self._http.base_url} answered {response.status_code}: {response.text[:200]}", "error"
        raise BY_STATUS.get(response.status_code, PastviewError)(detail, code, response.status_code)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise PastviewError(f"{response.url} did not answer as Pastview does.", status=response.status_code) from None
