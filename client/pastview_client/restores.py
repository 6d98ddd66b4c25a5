"""Restores, which put memories back as they were at a version."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from pastview_client.models import _Answer
from pastview_client.transport import Transport


@dataclass(frozen=True, kw_only=True)
class RestoreChange(_Answer):
    op: Literal["put", "delete", "rename"]
    path: str
    to: str | None
    sha256: str | None


@dataclass(frozen=True, kw_only=True)
class Restore(_Answer):
    """What a restore did, or in a preview what it would do."""

    changes: list[RestoreChange]
    skipped: dict[str, str]
    """By path, why a memory can't be restored."""
    warnings: list[str]
    data_version: int
    """The new version. After a preview, or if nothing changed, it is the head."""
    plan: str | None = None
    """Pass a preview's to `restore`, to apply only what the preview showed. A 0.1.0 server sends none."""


class _RestoreMethods:
    _transport: Transport

    def preview_restore(
        self,
        data_version: int | None = None,
        *,
        tag: str | None = None,
        undelete: bool = False,
        paths: Iterable[str] | None = None,
        prefix: str | None = None,
        text_only: bool = False,
    ) -> Restore:
        """Return what `restore` would do with the same arguments, and change nothing."""
        target: dict[str, Any] = {"data_version": data_version, "tag": tag}
        return _restore_of(
            self._transport.post(
                "restores", dry_run=True, **target, **self._selection(paths, prefix, undelete, text_only)
            )
        )

    def restore(
        self,
        data_version: int | None = None,
        *,
        reason: str,
        tag: str | None = None,
        undelete: bool = False,
        paths: Iterable[str] | None = None,
        prefix: str | None = None,
        text_only: bool = False,
        plan: str | None = None,
    ) -> Restore:
        """Put memories back as they were at a version or a tag, or `undelete` them, as one new batch.

        With neither `paths` nor `prefix`, restore the whole store. With a preview's `plan`, raise `Conflict` if the
        effect would be different.
        """
        target = {"data_version": data_version, "tag": tag, "reason": reason, "plan": plan}
        return _restore_of(
            self._transport.send_once(
                "POST", "restores", **target, **self._selection(paths, prefix, undelete, text_only)
            )
        )

    def _selection(
        self, uris: Iterable[str] | None, prefix: str | None, undelete: bool, text_only: bool
    ) -> dict[str, Any]:
        paths = None if uris is None else list(self._transport.paths_of(uris).values())
        # A server of version 0.1.0 refuses the last two keys, so they are sent only when they are set.
        return {"paths": paths, "prefix": prefix, "undelete": undelete or None, "text_only": text_only or None}


def _restore_of(answer: dict[str, Any]) -> Restore:
    return Restore._from(
        answer,
        changes=list(map(RestoreChange._from, answer["changes"])),
        skipped={item["path"]: item["detail"] for item in answer["skipped"]},
        warnings=answer.get("warnings", []),
    )
