"""Tags, which are names for versions, and the parsing of the versions, tags and times that people type.

A tag never moves, and pruning keeps every text that its version needs.
"""

import re
from collections.abc import Iterable
from datetime import UTC, tzinfo

from django.db import transaction
from django.db.models import Min, QuerySet

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, InvalidInput, NotFound, for_field
from memory.ledger.models import Ref, Store, Tag
from memory.ledger.read.views import PRESENT, View, ViewRequest, open_view
from memory.ledger.refs import batches_of
from memory.text import versions
from memory.text.times import parse_moment, parse_span

_NAME = re.compile(r"(?!\d+$)\w[\w.-]{0,99}")
_DATE = re.compile(r"\d{4}[-年]\d\d?[-月]\d")
_VERSION = re.compile("[0-9]{1,18}")


def list_tags(store: Store, *, by: Caller) -> QuerySet[Tag]:
    """Return the tags, newest version first. A restricted token gets none, since a name can mention any folder."""
    by.require(Permission.READ)
    return Tag.objects.none() if by.confined else Tag.objects.filter(store=store).order_by("-data_version", "-id")


def tags_by_version(view: View, wanted: Iterable[int]) -> dict[int, list[str]]:
    """Return the tag names of each of these versions. A token that is restricted to a prefix gets none."""
    tags = Tag.objects.filter(store=view.store, data_version__in=[] if view.visibility.restricted else wanted)
    names: dict[int, list[str]] = {}
    for tag in tags.order_by("name"):
        names.setdefault(tag.data_version, []).append(tag.name)
    return names


def tags_of(view: View) -> list[str]:
    return tags_by_version(view, [view.version]).get(view.version, [])


def create_tag(store: Store, name: str, request: ViewRequest = PRESENT, *, by: Caller) -> Tag:
    """Tag the requested version. Repeating the call is harmless, but the name can't be moved to another version."""
    by.require_whole_store(Permission.TAG)
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            "{name!r} can't name a tag: use up to 100 letters, digits, '_', '.' and '-', and not digits alone.",
            name=name,
        )
    version = _version_in_history(store, request, by)
    with transaction.atomic():
        values = {"data_version": version, "actor": by.actor.name}
        tag, is_new = Tag.objects.get_or_create(store=store, name=name, defaults=values)
        if is_new:
            audit.note(audit.Action.TAG_CREATE, by, store.id, name=name, tagged_version=version)
    if tag.data_version != version:
        raise Conflict("The tag {name} already names version {version}.", name=name, version=tag.data_version)
    return tag


@for_field("version")
def version_to_tag(store: Store, name: str, zone: tzinfo = UTC, *, by: Caller) -> int:
    """Return the version that a typed number, tag or time means, or the head for "". It must be within the history."""
    request = named_view(store, name, zone) if name else PRESENT
    version = _version_in_history(store, request, by)
    asked = versions.from_time(request.at) if request.at else request.data_version or 0
    if asked > max(version, versions.now()):
        raise InvalidInput("{name} lies in the future. The newest version is {version}.", name=name, version=version)
    return version


def _version_in_history(store: Store, request: ViewRequest, by: Caller) -> int:
    with open_view(store.main, by, request) as view:
        first = batches_of(store.main).aggregate(first=Min("data_version"))["first"] or view.head
    if view.version < first:
        raise InvalidInput(
            "Version {version} lies before this store's history, which starts at {first}.",
            version=view.version,
            first=first,
        )
    return view.version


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
    """Return the view that `name` means: a version number, a tag or a time. It includes legacy files."""
    if _VERSION.fullmatch(name):
        return ViewRequest(int(name), include_legacy=True)
    if is_time(store, name):
        return ViewRequest(at=parse_moment(name, zone), include_legacy=True)
    return ViewRequest(tag=name, include_legacy=True)


def named_version(ref: Ref, name: str, zone: tzinfo = UTC, *, by: Caller) -> int:
    return _version_of(ref, named_view(ref.store, name, zone), by)


def named_range(ref: Ref, old: str, new: str, zone: tzinfo = UTC, *, by: Caller) -> tuple[int | None, int | None]:
    """Return the two versions that the typed numbers, tags or times `old` and `new` mean, with None for "".

    If one is a span of time, such as a day, the range includes that whole span, in either direction.
    """
    with for_field("old"):
        before_old, after_old = _around(ref, old, zone, by)
    with for_field("new"):
        before_new, after_new = _around(ref, new, zone, by)
    if before_old is None or after_old is None or after_new is None:
        return before_old, after_new
    backwards = before_old >= after_new and after_old > after_new
    return (after_old, before_new) if backwards else (before_old, after_new)


def _around(ref: Ref, name: str, zone: tzinfo, by: Caller) -> tuple[int | None, int | None]:
    """Return the versions just before the named time span and at its end. For a version or a tag, they are equal."""
    if not is_time(ref.store, name):
        version = named_version(ref, name, zone, by=by) if name else None
        return version, version
    span = parse_span(name, zone)
    before = span.start if span.is_timestamp else span.start - versions.MILLISECOND
    return _version_of(ref, ViewRequest(at=before), by), _version_of(ref, ViewRequest(at=span.last), by)


def is_time(store: Store, name: str) -> bool:
    """Return whether `name` should be parsed as a time. A tag wins over a date with the same name."""
    if _NAME.fullmatch(name):
        return bool(_DATE.match(name)) and not Tag.objects.filter(store=store, name=name).exists()
    return bool(name) and not _VERSION.fullmatch(name) and any(map(str.isdigit, name))


def _version_of(ref: Ref, request: ViewRequest, by: Caller) -> int:
    with open_view(ref, by, request) as view:
        return view.version
