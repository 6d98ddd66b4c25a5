"""Validates and stores what a writer says about where a text came from."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from memory.access.visibility import Visibility
from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.db import bulk
from memory.ledger.models import OPEN, Derivation, Provenance, Ref, Revision
from memory.ledger.refs import revisions_of
from memory.text.encoding import check_label
from memory.text.paths import check_path

SOURCE_KEYS = ("conversation", "message", "url", "tool", "machine")
_MOST_TAGS, _MOST_SOURCES, _LONGEST_TAG = 50, 1000, 200


@dataclass(frozen=True)
class Origin:
    """Where a text came from. The class's name is part of stored idempotency digests, so it never changes."""

    source: Mapping[str, str] = field(default_factory=dict)
    confidence: float | None = None
    tags: Sequence[str] = ()
    derived_from: Sequence[str] = ()
    """The source paths as the writer gave them. They are resolved to `revisions` and `paths`, and not stored."""
    revisions: Sequence[int] = field(default=(), repr=False)
    paths: Sequence[str] = field(default=(), repr=False)
    """Sources without a revision yet. Each path means its revision in the same batch, or else its head."""
    carries: Sequence[int] = field(default=(), repr=False)
    """The revisions of another branch that a merge or a sync brings in with this text."""
    redacts: int | None = field(default=None, repr=False)

    def check(self, visibility: Visibility) -> None:
        if len(self.tags) > _MOST_TAGS or len(self.derived_from) > _MOST_SOURCES:
            raise LimitExceeded(
                "A text can have {tags} tags, and be derived from {sources:,} others.",
                tags=_MOST_TAGS,
                sources=_MOST_SOURCES,
            )
        for value in self.source.values():
            check_label(value, what=Message("The source"), limit=LIMITS.message_characters)
        for tag in self.tags:
            check_label(tag, what=Message("A tag"), limit=_LONGEST_TAG)
        if self.confidence is not None and not (math.isfinite(self.confidence) and 0 <= self.confidence <= 1):
            raise InvalidInput("The confidence must be from 0 to 1.")
        for path in self.derived_from:
            visibility.require(check_path(path))

    def stored(self) -> dict[str, Any]:
        """Return the JSON form that tasks and proposals keep."""
        return {key: value for key, value in vars(self).items() if key != "derived_from" and (value or value == 0)}


def combined(origins: Iterable[Origin | None]) -> Origin | None:
    """Merge the origins, oldest first, of several writes that become one revision. The newest source wins."""
    given = [origin for origin in origins if origin]
    if not given:
        return None
    lists: dict[str, Any] = {
        name: list(dict.fromkeys(value for origin in given for value in getattr(origin, name)))
        for name in ("tags", "revisions", "paths", "carries")
    }
    source = next((origin.source for origin in reversed(given) if origin.source), {})
    confidence = next((origin.confidence for origin in reversed(given) if origin.confidence is not None), None)
    return Origin(source, confidence, **lists)


def origins_of(revisions: Collection[Revision]) -> dict[int, Origin]:
    """Return a dict from revision id to the `Origin` that its text gets when it is merged into another branch.

    A source that is merged along with them is named by its path, because it gets a new revision there.
    """
    paths = {revision.id: revision.path for revision in revisions}
    stated = Provenance.objects.filter(revision__in=paths)
    origins = {row.revision_id: Origin(row.source, row.confidence, row.tags) for row in stated}
    declared = Derivation.objects.filter(revision__in=paths, kind=Derivation.Kind.DECLARED)
    for revision_id, source in declared.values_list("revision", "source"):
        origin = origins.get(revision_id, Origin())
        if source in paths:
            origins[revision_id] = replace(origin, paths=[*origin.paths, paths[source]])
        else:
            origins[revision_id] = replace(origin, revisions=[*origin.revisions, source])
    return {revision_id: replace(origins.get(revision_id, Origin()), carries=[revision_id]) for revision_id in paths}


def save_origins(ref: Ref, written: Sequence[tuple[Revision, Origin | None]]) -> None:
    """Store the provenance and the derivation edges of new revisions. Call it in their batch's transaction."""
    given = [(revision, origin) for revision, origin in written if origin]
    if not given:
        return
    stated = [
        Provenance(revision=revision, source=dict(origin.source), confidence=origin.confidence, tags=list(origin.tags))
        for revision, origin in given
        if origin.source or origin.tags or origin.confidence is not None
    ]
    Provenance.objects.bulk_create(stated, 1000)
    by_id = Revision.objects.in_bulk({key for _, o in given for key in [*o.revisions, *o.carries, o.redacts] if key})
    source_paths = {path for _, origin in given for path in origin.paths}
    at_path = {r.path: r for r in revisions_of(ref).filter(path__in=source_paths, path_until=OPEN)}
    edges = []
    for revision, origin in given:
        for kind, sources in {
            Derivation.Kind.DECLARED: [*map(by_id.get, origin.revisions), *map(at_path.get, origin.paths)],
            Derivation.Kind.CARRIED: [*map(by_id.get, origin.carries)],
            Derivation.Kind.REDACTED: [by_id.get(origin.redacts or 0)],
        }.items():
            for source in dict.fromkeys(source for source in sources if source and source.id != revision.id):
                edge = Derivation(revision=revision, source=source, kind=kind)
                edge.source_memory_id, edge.source_version = source.memory_id, source.data_version
                edges.append(edge)
    bulk.insert(edges)
