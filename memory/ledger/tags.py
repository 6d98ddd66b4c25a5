"""Tags: names for versions. A tag never moves, and pruning spares what it shows."""

import re
from collections.abc import Iterable
from datetime import UTC, tzinfo

from django.db import transaction
from django.db.models import QuerySet

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.errors import Conflict, InvalidInput, NotFound
from memory.ledger.models import Store, Tag
from memory.ledger.views import PRESENT, View, ViewRequest, open_view
from memory.text.versions import parse_time

_NAME = re.compile(r"(?!\d+$)\w[\w.-]{0,99}")
_VERSION = re.compile("[0-9]{1,18}")


def list_tags(store: Store, *, by: Caller) -> QuerySet[Tag]:
    """The newest version first. Names may speak of any folder, so a confined token gets none."""
    by.require(Permission.READ)
    return Tag.objects.none() if by.confined else Tag.objects.filter(store=store).order_by("-data_version", "-id")


def tags_by_version(view: View, wanted: Iterable[int]) -> dict[int, list[str]]:
    found = Tag.objects.filter(store=view.store, data_version__in=[] if view.scope else wanted).order_by("name")
    names: dict[int, list[str]] = {}
    for tag in found:
        names.setdefault(tag.data_version, []).append(tag.name)
    return names


def tags_of(view: View) -> list[str]:
    return tags_by_version(view, [view.version]).get(view.version, [])


def create_tag(store: Store, name: str, request: ViewRequest = PRESENT, *, by: Caller) -> Tag:
    by.require_whole_store(Permission.TAG)
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            "{name!r} can't name a tag: use up to 100 letters, digits, '_', '.' and '-', and not digits alone.",
            name=name,
        )
    with open_view(store, by, request) as view:
        version = view.version
    with transaction.atomic():
        values = {"data_version": version, "actor": by.actor.name}
        tag, is_new = Tag.objects.get_or_create(store=store, name=name, defaults=values)
        if is_new:
            audit.note(audit.Action.TAG_CREATE, by, store.id, name=name, tagged_version=version)
    if tag.data_version != version:
        raise Conflict("The tag {name} already names version {version}.", name=name, version=tag.data_version)
    return tag


@transaction.atomic
def delete_tag(store: Store, name: str, *, by: Caller) -> Tag:
    by.require_whole_store(Permission.MANAGE)
    tag = Tag.objects.select_for_update().filter(store=store, name=name).first() if _NAME.fullmatch(name) else None
    if tag is None:
        raise NotFound("There is no tag named {name!r}.", name=name)
    Tag.objects.filter(id=tag.id).delete()
    audit.note(audit.Action.TAG_DELETE, by, store.id, name=name, tagged_version=tag.data_version)
    return tag


def named_view(store: Store, name: str, zone: tzinfo = UTC) -> ViewRequest:
    """For a version's number, else a tag's name, else an ISO 8601 time. Legacy files count."""
    if _VERSION.fullmatch(name):
        return ViewRequest(int(name), include_legacy=True)
    if re.match(r"\d{4}-\d\d-\d\d", name) and not (
        _NAME.fullmatch(name) and Tag.objects.filter(store=store, name=name).exists()
    ):
        return ViewRequest(at=parse_time(name, zone), include_legacy=True)
    return ViewRequest(tag=name, include_legacy=True)


def named_version(store: Store, name: str, zone: tzinfo = UTC, *, by: Caller) -> int:
    with open_view(store, by, named_view(store, name, zone)) as view:
        return view.version
