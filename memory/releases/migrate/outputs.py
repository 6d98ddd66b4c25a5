"""Finds the memories that a release's transform wrote, and the source of each."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from memory.access.audit import Action
from memory.ledger.models import Derivation, Erasure, Revision
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import View
from memory.ledger.refs import batches_of
from memory.records.record import Record
from memory.releases.migrate.forward import MIGRATIONS, is_made_by, records_in
from memory.releases.spec.definitions import Release
from memory.text.format.fields import Document, read_document


class Text(NamedTuple):
    revision: Revision
    document: Document

    @property
    def record(self) -> Record:
        return Record(self.document.fields)


class TransformOutput(NamedTuple):
    """One memory that the transform wrote, and its source."""

    revision: Revision
    """The revision that the transform wrote."""
    source: Revision | None
    """The revision that it was made from. None for a skill's record, which is made from a trace."""
    then: Text | None
    """The text of `source`, unless it was erased."""
    now: Text | None
    """The source memory's current text, if it is still a live record of an old kind."""
    redactions: dict[str, set[str]]
    """Maps a text's hash to the hashes of the texts that redacting a phrase turned it into."""

    @property
    def is_copy(self) -> bool:
        return self.source is not None and self.source.memory_id != self.revision.memory_id

    def is_as_made(self, text: Text) -> bool:
        return self._is_unedited(self.revision, text.revision)

    @property
    def unedited_original(self) -> Text | None:
        """The source memory's current text, if it has not been edited since the transform read it."""
        return self.now if self.now and self.source and self._is_unedited(self.source, self.now.revision) else None

    def _is_unedited(self, earlier: Revision, later: Revision) -> bool:
        """Return whether two revisions have the same text, apart from phrases that were redacted."""
        digests, fresh = set[str](), {earlier.sha256}
        while fresh:
            digests |= fresh
            fresh = {redacted for digest in fresh for redacted in self.redactions.get(digest, ())} - digests
        return later.sha256 in digests


def outputs_in(view: View, release: Release, published: int) -> dict[int, TransformOutput]:
    """Return {memory id: what the transform wrote}. Only migration batches count, as writers can copy its fields."""
    both = [*_outputs_by_field(view, release).items(), *_erased_outputs(view, published).items()]
    made = dict(sorted(both, key=lambda item: item[1][0].data_version))
    sources = [source for _, source in made.values() if source]
    texts = readable_texts(source for source in sources if not source.erasure)
    redactions = _redactions({*made, *(source.memory_id for source in sources)})
    old_kinds = [rule.source for rule in release.transform.rules if not rule.in_place]
    current = {revision.memory_id: Text(revision, doc) for revision, doc in records_in(view, "kind", old_kinds)}
    outputs, encodings = {}, view.store.encodings
    for memory, (revision, source) in made.items():
        then = Text(source, read_document(texts[source.id], encodings)) if source and source.id in texts else None
        now = current.get(source.memory_id) if source else None
        outputs[memory] = TransformOutput(revision, source, then, now, redactions)
    return outputs


def _outputs_by_field(view: View, release: Release) -> dict[int, tuple[Revision, Revision | None]]:
    """Return {memory id: (the transform's newest revision, its source)}, going by the records' `migration` field."""
    own = view.revisions().filter(batch__action__in=MIGRATIONS, record__fields__migration__transform=release.name)
    outputs = {
        revision.memory_id: revision
        for revision in own.select_related("record").order_by("data_version")
        if is_made_by(Record(revision.record.fields), release)
    }
    marks = {memory: Record(revision.record.fields).migration for memory, revision in outputs.items()}
    places = {memory: (str(mark["record"]), mark["data_version"]) for memory, mark in marks.items() if "record" in mark}
    named = view.revisions().filter(
        path__in={path for path, _ in places.values()}, data_version__in={version for _, version in places.values()}
    )
    # A batch can delete one memory at a path and put another there.
    sources = {(revision.path, revision.data_version): revision for revision in named if not revision.deleted}
    return {
        memory: (revision, sources.get(places[memory]) if memory in places else None)
        for memory, revision in outputs.items()
    }


def _erased_outputs(view: View, published: int) -> dict[int, tuple[Revision, Revision | None]]:
    """Return {memory id: (the transform's revision, its source)} for revisions that forgetting has erased."""
    switches = batches_of(view.ref).filter(action__in=[*MIGRATIONS, Action.RELEASE_ROLLBACK])
    following = switches.filter(data_version__gt=published).order_by("data_version").first()
    versions = [published, *([following.data_version] if following and following.action == Action.MIGRATE else [])]
    erased = view.revisions().filter(data_version__in=versions, erasure=Erasure.FORGOTTEN).exclude(op="delete")
    outputs = {revision.memory_id: revision for revision in erased.order_by("data_version")}
    replaced = view.revisions().filter(memory__in=outputs, valid_until__in=versions).exclude(op="delete")
    sources = {r.memory_id: r for r in replaced if r.valid_until == outputs[r.memory_id].data_version}
    copied = Derivation.objects.filter(revision__in=outputs.values(), kind=Derivation.Kind.DECLARED)
    sources |= {edge.revision.memory_id: edge.source for edge in copied.select_related("revision", "source")}
    return {memory: (revision, sources.get(memory)) for memory, revision in outputs.items()}


def _redactions(memories: Collection[int]) -> dict[str, set[str]]:
    redactions = defaultdict(set)
    edges = Derivation.objects.filter(kind=Derivation.Kind.REDACTED, source_memory_id__in=memories)
    for before, after in edges.values_list("source__sha256", "revision__sha256"):
        redactions[before].add(after)
    return redactions
