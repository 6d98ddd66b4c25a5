import threading
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Any, Literal

from typing_extensions import Self

from pastview_client.errors import PastviewError
from pastview_client.memories import Memories, logger
from pastview_client.models import Written
from pastview_client.transport import Transport


class Task(Memories):
    """One run of an agent. It reads a fixed version of the store plus its own writes, and its reads are recorded.

    By default its writes are merged with later changes. In a `with` statement, it finishes as a success, or as a
    failure if an exception is raised, unless `finish` was called.
    """

    def __init__(self, transport: Transport, answer: dict[str, Any]) -> None:
        super().__init__(transport, answer["id"])
        self.id: int = answer["id"]
        self.data_version: int = answer["data_version"]
        self.branch: str = answer["branch"]
        self.outcome: str | None = answer["outcome"]
        self._has_scope = bool(answer.get("scope"))
        # The server bases a task's write on its previous one and merges nothing between them, so adapters take turns.
        self._turn = threading.RLock()

    def finish(
        self, outcome: Literal["success", "failure"], *, score: float | None = None, labels: Sequence[str] = ()
    ) -> None:
        """Record the task's outcome. The task can still write afterwards."""
        self._transport.post(f"tasks/{self.id}/finish", outcome=outcome, score=score, labels=list(labels))
        self.outcome = outcome

    def plan_merge(self) -> str:
        """Preview the merge, and return its `plan` for `merge`."""
        return str(self._transport.post(f"tasks/{self.id}/merge", dry_run=True)["plan"])

    def merge(self, *, message: str = "", plan: str | None = None) -> Written:
        """Send the writes of a task with `writes="private"` to main, or to the branch that the task asked for.

        With `plan`, raise `Conflict` if the task's writes, or the memories at their paths, have changed since.
        """
        return self._written(self._transport.post(f"tasks/{self.id}/merge", message=message, plan=plan))

    def report_reads(self, reads: Mapping[str, str]) -> list[str]:
        """Report texts that the task read outside Pastview, as SHA-256 by path. Return the paths that match nothing."""
        sent = [{"path": self._transport.path_of(uri), "sha256": digest} for uri, digest in reads.items()]
        answer = self._transport.post(f"tasks/{self.id}/reads", reads=sent)
        return [read["path"] for read in answer["reads"] if not read["matched"]]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self.outcome is None and error is None:
            self.finish("success")
        # An interrupt, such as Ctrl-C, says nothing about the task's outcome.
        elif self.outcome is None and isinstance(error, Exception):
            try:
                self.finish("failure")
            except PastviewError as failure:
                logger.warning("Task %s could not be finished: %s", self.id, failure)
