import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

from typing_extensions import Self

from pastview_client.errors import Forbidden, InvalidInput
from pastview_client.memories import Memories
from pastview_client.models import Batch, BatchChange, Written
from pastview_client.proposals import _ProposalMethods
from pastview_client.restores import _RestoreMethods
from pastview_client.tags import _TagMethods
from pastview_client.task import Task
from pastview_client.transport import Transport

_WAIT_SECONDS = 30


class Client(Memories, _TagMethods, _RestoreMethods, _ProposalMethods):
    """A connection to one store. It can be shared between threads.

    The defaults come from PASTVIEW_URL, PASTVIEW_STORE and PASTVIEW_TOKEN. If the token can reach only one store, the
    store need not be named.
    """

    _transport_class: type[Transport] = Transport

    def __init__(
        self,
        url: str | None = None,
        store: str | None = None,
        token: str | None = None,
        *,
        branch: str | None = None,
        timeout: float = 120,
        retries: int = 5,
    ) -> None:
        if not (token := (os.environ.get("PASTVIEW_TOKEN", "") if token is None else token).strip()):
            raise Forbidden(
                "Give a token, or set PASTVIEW_TOKEN. `pastview token create` makes one.", "unauthenticated"
            )
        url = url or os.environ.get("PASTVIEW_URL") or "http://127.0.0.1:8000"
        if not url.lower().startswith(("http://", "https://")):
            raise InvalidInput(f"The URL {url} must start with http:// or https://.", "invalid_input")
        store = store or os.environ.get("PASTVIEW_STORE")
        super().__init__(self._transport_class(url, store, token, branch, timeout, retries))

    def head(self) -> int:
        return int(self._transport.get("feed")["data_version"])

    def task(
        self,
        name: str,
        *,
        data_version: int | None = None,
        at: datetime | None = None,
        group: str | None = None,
        external_id: str | None = None,
        sticky_key: str | None = None,
        scope: Mapping[str, str] | None = None,
        given: Mapping[str, str] | None = None,
        writes: Literal["live", "private", "none"] = "live",
        include_legacy: bool | None = None,
        reads_recorded: bool | None = None,
    ) -> Task:
        """Start a task that reads the store as it is now or at `data_version`. With `at`, register a past task."""
        view: dict[str, Any] = {
            "data_version": data_version,
            "at": at and at.astimezone().isoformat(),
            "include_legacy": include_legacy,
        }
        about = {"group": group, "external_id": external_id, "writes": writes, "reads_recorded": reads_recorded}
        view |= {"scope": scope and dict(scope), "given": given and dict(given)}
        return Task(
            self._transport, self._transport.post("tasks", key=None, name=name, sticky_key=sticky_key, **view, **about)
        )

    def resume_task(self, task_id: int) -> Task:
        """Return an existing task, such as one that another process started."""
        return Task(self._transport, self._transport.get(f"tasks/{task_id:d}"))

    def add_traces(self, traces: Iterable[Mapping[str, Any]], *, write: bool = False) -> Written:
        """Store traces. With `write`, also write the records that the published schema makes of them."""
        return self._written(
            self._transport.post("traces", traces=list(map(dict, traces)), write=write) | {"merges": []}
        )

    def export_tasks(self, *, group: str = "", label: str = "", outcome: str = "") -> Iterator[dict[str, Any]]:
        """Stream the matching tasks as dictionaries, oldest first. `pandas.DataFrame` accepts them as they are."""
        return self._transport.lines("tasks/export", group=group, label=label, outcome=outcome)

    def changes(self, after: int, *, prefix: str = "", follow: bool = False) -> Iterator[Batch]:
        """Yield the batches after a version, oldest first. With `follow`, keep waiting for new ones forever."""
        wait = _WAIT_SECONDS if follow else 0
        while True:
            page = self._transport.get("feed", patience=wait, after=after, prefix=prefix, wait=wait)
            yield from (
                Batch._from(item, changes=list(map(BatchChange._from, item["changes"]))) for item in page["items"]
            )
            after = page["data_version"]
            if not follow and not page["next"]:
                return

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
