"""What one line has that another lacks: a branch's changes, or the main line's since the branch took them in."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.ledger.models import Derivation, Line, Revision, Store
from memory.ledger.origins import combined, origins_of
from memory.ledger.texts import sound_texts, texts_of
from memory.ledger.views import ViewRequest, open_view
from memory.merging.candidates import Candidate, candidates_between


class Offer(NamedTuple):
    candidates: list[Candidate]
    version: int
    """Of the line that they come from."""


def offer_of(store: Store, branch: Line, *, to_main: bool) -> Offer:
    """The base is where the two lines last met: the branch at its last merge, or the main line at its last sync."""
    main, on_branch = store.on(None), store.on(branch)
    with open_view(on_branch if to_main else main, PASTVIEW) as source:
        own = Revision.objects.filter(line=branch)
        later = Revision.objects.filter(line_id=main.line_id, data_version__gt=branch.synced_version)
        written = list((own if to_main else later).select_related("batch").order_by("data_version"))
        touched = [*written, *(own if branch.merged_version and not to_main else [])]
        paths = {path for revision in touched for path in (revision.path, revision.former_path)}
        after = {revision.path: revision for revision in source.memories().filter(path__in=paths)}
    base_line, base_version = (
        (on_branch, branch.merged_version) if branch.merged_version else (main, branch.synced_version)
    )
    with open_view(base_line, PASTVIEW, ViewRequest(base_version, include_legacy=True)) as base:
        before = {revision.path: revision for revision in base.memories().filter(path__in=paths)}
    for path in [path for path in before if path in after and before[path].sha256 == after[path].sha256]:
        del before[path], after[path]
    old, new = _base_texts(list(before.values())), texts_of(after.values())
    candidates = candidates_between(
        {path: (revision, old[revision.id]) for path, revision in before.items() if revision.id in old},
        {path: (revision, new[revision.id]) for path, revision in after.items()},
        base.version,
    )
    lost = {path: revision for path, revision in before.items() if revision.id not in old}
    not_deleted = {r.memory_id for r in after.values()}
    not_deleted |= {r.memory_id for r in written if r.deleted and r.batch.action == Action.REDACT}
    candidates = [replace(c, base_lost=c.path in lost) for c in candidates] + [
        Candidate(path, path, revision.memory_id, base.version, None, None, base_lost=True)
        for path, revision in lost.items()
        if path not in after and revision.memory_id not in not_deleted
    ]
    brought = Derivation.objects.filter(kind=Derivation.Kind.CARRIED, source__in=[revision.id for revision in written])
    known = set(
        brought.filter(revision__line=(main if to_main else on_branch).line_id).values_list("source", flat=True)
    )
    origins, carried = origins_of(written), defaultdict(list)
    for revision in written:
        if revision.id not in known and revision.batch.action != Action.SYNC:
            carried[revision.memory_id].append(origins.get(revision.id))
    return Offer(
        [replace(c, origin=combined(carried[after[c.to].memory_id])) if c.to in after else c for c in candidates],
        source.version,
    )


def _base_texts(revisions: list[Revision]) -> dict[int, bytes]:
    """A forgotten text is stood in for by its redaction. One that has none is left out, and so its change conflicts."""
    texts = sound_texts(revisions)
    for revision in revisions:
        stand_in: Revision | None = revision
        while stand_in and revision.id not in texts:
            redactions = Derivation.objects.filter(
                kind=Derivation.Kind.REDACTED, source_memory_id=revision.memory_id, source__sha256=stand_in.sha256
            )
            stand_in = Revision.objects.filter(id__in=redactions.values("revision"), id__gt=stand_in.id).first()
            if stand_in and (redacted := sound_texts([stand_in])):
                texts[revision.id] = redacted[stand_in.id]
    return texts


def note_meeting(branch: Line, version: int, *, to_main: bool) -> None:
    """In the transaction of the merge or the sync."""
    met = {"merged_version": version} if to_main else {"merged_version": None, "synced_version": version}
    Line.objects.filter(id=branch.id).update(**met)
