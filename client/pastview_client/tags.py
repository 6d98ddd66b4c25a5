"""Tags, which are names for versions."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from pastview_client.models import _Answer
from pastview_client.transport import Transport


@dataclass(frozen=True, kw_only=True)
class Tag(_Answer):
    name: str
    data_version: int
    actor: str
    created_at: datetime


class _TagMethods:
    _transport: Transport

    def list_tags(self) -> Iterator[Tag]:
        """Yield the store's tags, oldest first."""
        for page in self._transport.pages("tags", limit=1000):
            yield from map(Tag._from, page["items"])

    def create_tag(self, name: str, data_version: int | None = None) -> Tag:
        """Give a name to a version, by default the newest."""
        return Tag._from(self._transport.send_once("POST", "tags", name=name, data_version=data_version))

    def delete_tag(self, name: str) -> Tag:
        """Delete a tag, and return it. The version that it named stays."""
        # An unescaped ".." would be resolved as a part of the address.
        return Tag._from(self._transport.send_once("DELETE", f"tags/{quote(name, safe='').replace('.', '%2E')}"))
