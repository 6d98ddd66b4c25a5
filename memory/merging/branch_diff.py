"""Finds the changes that a merge or a sync would bring: a branch's changes for main, or main's for a branch."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from django.db.models import F, Q

from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.ledger.models import Branch, Derivation, Revision, Store
from memory.ledger.read.content import readable_texts, texts_of
from memory.ledger.read.overlay import Entry, UncommittedText
from memory.ledger.read.views import ViewRequest, open_view
from memory.ledger.write.provenance import combined, origins_of
from memory.merging.inputs import MergeInput, inputs_between

_Texts = dict[str, tuple[Entry, bytes]]


class BranchDiff(NamedTuple):
    """The changes that one side has and the other lacks, as merge inputs."""

    inputs: list[MergeInput]
    version: int
    """The head of the side that the changes come from."""
    by_memory: list[MergeInput] | None = None
    """The same changes with each move as a rename. It is set only if a move involves a path that is reused."""


def diff_branch(store: Store, branch: Branch, *, to_main: bool) -> BranchDiff:
    """Return the branch's changes if `to_main`, or else main's, since the two were last merged or synced."""
    main, on_branch = store.main, store.ref(branch)
    with open_view(on_branch if to_main else main, PASTVIEW) as source:
        branch_revisions = Revision.objects.filter(branch=branch)
        main_revisions = Revision.objects.filter(branch_id=main.branch_id, data_version__gt=branch.synced_version)
        written = list(
            (branch_revisions if to_main else main_revisions).select_related("batch").order_by("data_version")
        )
        touched = [*written, *(branch_revisions if branch.merged_version and not to_main else [])]
        paths = {path for revision in touched for path in (revision.path, revision.former_path)}
        after = {revision.path: revision for revision in source.memories().filter(path__in=paths)}
    base_ref, base_version = (
        (on_branch, branch.merged_version) if branch.merged_version else (main, branch.synced_version)
    )
    with open_view(base_ref, PASTVIEW, ViewRequest(base_version, include_legacy=True)) as base:
        before = {revision.path: revision for revision in base.memories().filter(path__in=paths)}
    # Merge inputs use the ids that the memories have on the target.
    key_of, base_is_source = _counterparts_of(branch, to_main=to_main).key_of, to_main == bool(branch.merged_version)
    keys_before = {path: key_of(r.memory_id) if base_is_source else r.memory_id for path, r in before.items()}
    keys_after = {path: key_of(revision.memory_id) for path, revision in after.items()}
    same_text = {path for path in before.keys() & after.keys() if before[path].sha256 == after[path].sha256}
    for path in [path for path in same_text if keys_before[path] == keys_after[path]]:
        del before[path], after[path]
    old, new = _base_texts([r for path, r in before.items() if path not in same_text]), texts_of(after.values())
    old |= {before[path].id: new[after[path].id] for path in same_text & before.keys()}
    was, now = _keyed(before, keys_before, old), _keyed(after, keys_after, new)
    lost = before.keys() - was.keys()
    not_deleted = set(keys_after.values())
    not_deleted |= {key_of(r.memory_id) for r in written if r.deleted and r.batch.action == Action.REDACT}
    inputs = [replace(c, base_lost=c.path in lost) for c in inputs_between(was, now, base.version)] + [
        MergeInput(path, path, keys_before[path], base.version, None, None, base_lost=True)
        for path in sorted(lost)
        if path not in after and keys_before[path] not in not_deleted
    ]
    by_memory = None if lost else _with_renames(was, now, base.version)
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED, source__in=[revision.id for revision in written])
    already_merged = set(
        carried.filter(revision__branch=(main if to_main else on_branch).branch_id).values_list("source", flat=True)
    )
    origins, new_origins = origins_of(written), defaultdict(list)
    for revision in written:
        if revision.id not in already_merged and revision.batch.action != Action.SYNC:
            new_origins[revision.memory_id].append(origins.get(revision.id))

    def completed(change: MergeInput) -> MergeInput:
        origin = combined(new_origins[after[change.to].memory_id]) if change.text is not None else None
        return replace(change, origin=origin, memory_id=max(change.memory_id or 0, 0) or None)

    return BranchDiff(list(map(completed, inputs)), source.version, by_memory and list(map(completed, by_memory)))


def _keyed(revisions: dict[str, Revision], keys: dict[str, int], texts: dict[int, bytes]) -> _Texts:
    """Return the readable texts by path, each with the id that its memory has on the target."""
    return {
        path: (UncommittedText(revision.id, path, texts[revision.id], False, keys[path]), texts[revision.id])
        for path, revision in revisions.items()
        if revision.id in texts
    }


def _with_renames(before: _Texts, after: _Texts, version: int) -> list[MergeInput] | None:
    """Return merge inputs in which every move is a rename, or None if `inputs_between` already gives those."""
    new_paths = {entry.memory_id: path for path, (entry, _) in after.items()}
    moves = {path: to for path, (entry, _) in before.items() if (to := new_paths.get(entry.memory_id, path)) != path}
    if not any(path in after or to in before for path, to in moves.items()):
        return None
    arrivals = set(moves.values())
    return [
        *(MergeInput(p, to, before[p][0].memory_id, version, before[p][1], after[to][1]) for p, to in moves.items()),
        *inputs_between(
            {path: text for path, text in before.items() if path not in moves},
            {path: text for path, text in after.items() if path not in arrivals},
            version,
        ),
    ]


def _base_texts(revisions: list[Revision]) -> dict[int, bytes]:
    """Return the base texts by revision id. A text that was forgotten is replaced by its redacted version.

    A text that has no such version is left out, and so its change becomes a merge conflict.
    """
    texts = readable_texts(revisions)
    for revision in revisions:
        substitute: Revision | None = revision
        while substitute and revision.id not in texts:
            redactions = Derivation.objects.filter(
                kind=Derivation.Kind.REDACTED, source_memory_id=revision.memory_id, source__sha256=substitute.sha256
            )
            substitute = Revision.objects.filter(id__in=redactions.values("revision"), id__gt=substitute.id).first()
            if substitute and (redacted := readable_texts([substitute])):
                texts[revision.id] = redacted[substitute.id]
    return texts


def record_merge_base(branch: Branch, version: int, *, to_main: bool) -> None:
    """Record the base for the branch's next merge or sync. Call it in the transaction that merges or syncs."""
    versions = {"merged_version": version} if to_main else {"merged_version": None, "synced_version": version}
    Branch.objects.filter(id=branch.id).update(**versions)


@dataclass(frozen=True)
class _Counterparts:
    """The pairs of memories that count as the same on a branch and on main, although their ids differ.

    Such a pair arises when a merge puts one memory's text into another, as after a path was renamed and then reused.
    """

    pairs: dict[int, int]
    """Maps a memory's id on the source to its counterpart's id on the target."""
    taken: frozenset[int] = frozenset()
    """The target's ids that occur in `pairs`."""

    def key_of(self, memory_id: int) -> int:
        """Return the memory's id on the target. If another memory is paired with that id there, return it negated."""
        return self.pairs.get(memory_id, -memory_id if memory_id in self.taken else memory_id)


def _counterparts_of(branch: Branch, *, to_main: bool) -> _Counterparts:
    """Return the pairs that earlier syncs and merges have created. The newest pairing of a memory wins."""
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED)
    synced = carried.filter(revision__branch=branch, source__branch=branch.parent_id)
    merged = carried.filter(revision__branch=branch.parent_id, source__branch=branch)
    ends = ("revision__memory", "source_memory_id")
    paired = {
        memory
        for edges in (synced, merged)
        for pair in edges.exclude(revision__memory=F("source_memory_id")).values_list(*ends)
        for memory in pair
    }
    if not paired:
        return _Counterparts({})
    of_paired = Q(revision__memory__in=paired) | Q(source_memory_id__in=paired)
    same_way, other_way = (
        edges.filter(of_paired).values_list("revision", *ends)
        for edges in ((merged, synced) if to_main else (synced, merged))
    )
    history = {*((key, source, target) for key, target, source in same_way), *other_way}
    pairs, taken = dict[int, int](), set[int]()
    outdated_sources, outdated_targets = set[int](), set[int]()
    for _, source, target in sorted(history, reverse=True):
        if source not in outdated_sources and target not in outdated_targets:
            pairs[source] = target
            taken.add(target)
        outdated_sources.add(source)
        outdated_targets.add(target)
    return _Counterparts(pairs, frozenset(taken))
