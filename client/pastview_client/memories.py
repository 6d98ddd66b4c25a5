"""The reads and writes that a `Client` and a `Task` have in common."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from pastview_client._paths import composed, in_groups
from pastview_client.errors import InvalidInput, NotFound, PastviewError
from pastview_client.models import (
    BlamedLines,
    Change,
    Delete,
    Hit,
    Listed,
    Match,
    Memory,
    Merge,
    Put,
    Rename,
    Revision,
    Written,
)
from pastview_client.transport import Transport

logger = logging.getLogger("pastview_client")


class Memories:
    """Reads and writes the memories of one store. A `uri` is a path in the store, or `pastview://STORE/PATH`."""

    def __init__(self, transport: Transport, task_id: int | None = None) -> None:
        self._transport, self._task_id = transport, task_id

    def read_memory(self, uri: str, data_version: int | None = None) -> Memory:
        answer = self._transport.get("memory", path=self._transport.path_of(uri), **self._view(data_version))
        return Memory._from(answer, view_version=self._base(answer, answer))

    def read_memories(self, uris: Iterable[str], data_version: int | None = None) -> dict[str, Memory]:
        """Return the memories by their uris as given, all read at one version. Those that are missing are left out."""
        paths, view = self._transport.paths_of(uris), self._view(data_version)
        by_path: dict[str, Memory] = {}
        for group in in_groups(dict.fromkeys(paths.values())):
            for page in self._bulk_pages("texts", path=group, **view):
                by_path |= {memory.path: memory for memory in self._memories_in(page)}
                if self._task_id is None:
                    view = {key: page["view"][key] for key in ("data_version", "include_legacy")}
        # The server answers with a path as it is stored, which may be another Unicode form of the one asked for.
        by_path = {composed(path): memory for path, memory in by_path.items()} | by_path
        return {
            uri: memory for uri, path in paths.items() if (memory := by_path.get(path) or by_path.get(composed(path)))
        }

    def read_all(self, prefix: str = "", data_version: int | None = None) -> Iterator[Memory]:
        """Yield every memory whose path starts with `prefix`, with its text. All are read at one version."""
        for page in self._bulk_pages("texts", prefix=prefix, **self._view(data_version)):
            yield from self._memories_in(page)

    def grep(
        self,
        pattern: str,
        data_version: int | None = None,
        *,
        prefix: str = "",
        ignore_case: bool = False,
        regex: bool = False,
    ) -> Iterator[Match]:
        """Yield the lines that contain `pattern`, by path and line. With `regex`, it is in RE2's syntax."""
        options = {"prefix": prefix, "ignore_case": ignore_case, "regex": regex}
        for page in self._bulk_pages("grep", q=pattern, **options, **self._view(data_version)):
            yield from map(Match._from, page["items"])

    def search(
        self,
        query: str,
        data_version: int | None = None,
        *,
        limit: int = 10,
        mode: Literal["hybrid", "vector", "words"] = "hybrid",
        prefix: str = "",
        fields: Sequence[str] = (),
        exact: bool = False,
        scope: Mapping[str, str] | None = None,
        valid_at: datetime | None = None,
        rerank: bool = False,
    ) -> list[Hit]:
        """Return the memories that best match the query. A server without a reranker ignores `rerank`."""
        filters: dict[str, Any] = {"prefix": prefix, "field": list(fields), **_situation(scope, valid_at)}
        asked = {"q": query, "limit": limit, "mode": mode, "exact": exact, **filters, **self._view(data_version)}
        try:
            answer = self._transport.get("search", rerank=rerank or None, **asked)
        except InvalidInput as error:
            # This is how a server of version 0.1.0 refuses it.
            if "no query parameter 'rerank'" not in error.detail:
                raise
            answer = self._transport.get("search", **asked)
        return [
            Hit._from(
                item,
                view_version=self._base(item, answer),
                approximate=answer["approximate"],
                reranked=answer.get("reranked", False),
                # A server of version 0.1.0 sends the passage as the snippet.
                passage=item.get("passage", item["snippet"]),
                headings=tuple(item.get("headings", ())),
            )
            for item in answer["items"]
        ]

    def context(
        self, query: str, *, scope: Mapping[str, str] | None = None, valid_at: datetime | None = None
    ) -> list[str]:
        """Return the texts of the records that best match the query, as many as the retrieval policy allows."""
        answer = self._transport.get("context", q=query, task=self._task_id, **_situation(scope, valid_at))
        return [item["text"] for item in answer["items"]]

    def list_memories(self, prefix: str = "", data_version: int | None = None) -> Iterator[Listed]:
        for page in self._transport.pages("memories", prefix=prefix, limit=1000, **self._view(data_version)):
            yield from (Listed._from(item, view_version=self._base(item, page)) for item in page["items"])

    def history(self, uri: str, data_version: int | None = None) -> Iterator[Revision]:
        """Yield the memory's revisions, newest first."""
        for page in self._transport.pages("history", path=self._transport.path_of(uri), **self._view(data_version)):
            yield from (Revision._from(item) for item in page["items"] if not item["carried"])

    def diff(self, uri: str, old: int, new: int) -> str:
        """Return a diff of the memory between two versions: the changed lines with context, then the changed fields."""
        answer = self._transport.get("diff", path=self._transport.path_of(uri), old=old, new=new, task=self._task_id)
        signs, lines = {"added": "+", "removed": "-"}, []
        for hunk in answer["hunks"]:
            lines += [f"@@ line {hunk[0]['new_number'] or hunk[0]['old_number']}"]
            lines += [signs.get(line["kind"], " ") + line["text"].rstrip("\r\n") for line in hunk]
        lines += [f"field {f['key']}: {f['old'] or 'absent'} -> {f['new'] or 'absent'}" for f in answer["fields"]]
        return "".join(f"{line}\n" for line in lines)

    def blame(self, uri: str, data_version: int | None = None) -> list[BlamedLines]:
        """Return the memory's lines in runs, each with the revision that wrote it. A task's own writes don't count."""
        answer = self._transport.get("blame", path=self._transport.path_of(uri), **self._view(data_version))
        return [BlamedLines._from(run, revision=Revision._from(run["revision"])) for run in answer["runs"]]

    def write_memory(
        self,
        uri: str,
        text: str,
        *,
        message: str = "",
        src_version: int | None = None,
        derived_from: Sequence[str] | None = None,
    ) -> Written:
        return self.batch([Put(uri, text, derived_from=derived_from)], message=message, src_version=src_version)

    def delete_memory(self, uri: str, *, message: str = "", src_version: int | None = None) -> Written:
        return self.batch([Delete(uri)], message=message, src_version=src_version)

    def rename_memory(self, uri: str, to: str, *, message: str = "", src_version: int | None = None) -> Written:
        return self.batch([Rename(uri, to)], message=message, src_version=src_version)

    def batch(
        self,
        changes: Iterable[Change],
        *,
        message: str = "",
        src_version: int | None = None,
        expected_head: int | None = None,
        idempotency_key: str | None = None,
    ) -> Written:
        """Write all the changes or none. An `idempotency_key` makes a repeat safe even if this program restarts."""
        sent = list(map(self._as_json, changes))
        about = {"message": message, "src_version": src_version, "expected_head": expected_head, "task": self._task_id}
        return self._written(self._transport.post("batches", key=idempotency_key, changes=sent, **about))

    def _page_of_paths(self, prefix: str, cursor: str | None, limit: int) -> tuple[list[str], str | None]:
        """Return one page of a listing, and the cursor of the next."""
        page = self._transport.get("memories", prefix=prefix, cursor=cursor, limit=limit, task=self._task_id)
        return [item["path"] for item in page["items"]], page["next"]

    def _bulk_pages(self, route: str, **query: Any) -> Iterator[Any]:
        """Yield the pages of `texts` or `grep`, and log the texts that were erased."""
        try:
            for page in self._transport.pages(route, limit=1000, **query):
                if erased := page["erased"]:
                    logger.warning("%s pruned or forgotten texts were left out, such as %s.", len(erased), erased[0])
                yield page
        except NotFound as error:
            # A caller would take NotFound to mean that the memories are missing.
            if not error.detail.startswith("The API has no route"):
                raise
            detail = f"This server is too old to have /{route}. Upgrade it to a release after 0.1.0."
            raise PastviewError(detail, "unsupported", error.status) from error

    def _memories_in(self, page: dict[str, Any]) -> list[Memory]:
        return [Memory._from(item, view_version=self._base(item, page)) for item in page["items"]]

    def _as_json(self, change: Change) -> dict[str, Any]:
        paths = {key: self._transport.path_of(uri) for key, uri in vars(change).items() if key in ("path", "to")}
        given = {key: value for key, value in vars(change).items() if value is not None}
        if "derived_from" in given:
            given["derived_from"] = list(map(self._transport.path_of, given["derived_from"]))
        return given | paths | {"op": change.op}

    def _base(self, item: dict[str, Any], answer: dict[str, Any]) -> int | None:
        """Return an item's `view_version`."""
        return None if self._task_id and item["data_version"] is None else int(answer["view"]["data_version"])

    def _view(self, data_version: int | None) -> dict[str, Any]:
        return {"data_version": data_version, "task": self._task_id}

    def _written(self, answer: dict[str, Any]) -> Written:
        written = Written._from(answer, merges=list(map(Merge._from, answer["merges"])))
        if written.held:
            logger.warning("Nothing was written: the batch waits for a person, as proposal %s.", written.proposal)
        return written


def _situation(scope: Mapping[str, str] | None, valid_at: datetime | None) -> dict[str, Any]:
    levels = [f"{level}={name}" for level, name in (scope or {}).items()]
    return {"scope": levels, "valid_at": valid_at and valid_at.astimezone().isoformat()}
