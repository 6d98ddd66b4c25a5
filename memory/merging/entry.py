"""The entry point of a write: commits it directly, or sends it through the merge if it may be stale or protected."""

from collections.abc import Sequence
from dataclasses import replace

from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.ledger.batch import check_message, write_batch
from memory.ledger.models import Ref, Revision
from memory.ledger.read.overlay import OverlayView
from memory.ledger.read.revisions import last_live
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import PRESENT, ViewRequest, open_view
from memory.ledger.write.idempotency import IdempotencyKey
from memory.ledger.write.requests import ChangeRequest, checked_paths, respelled
from memory.merging.inputs import inputs_from_requests
from memory.merging.submit import Submission, WriteOutcome


def submit(
    ref: Ref,
    writes: Sequence[ChangeRequest],
    *,
    by: Caller,
    message: str = "",
    expected_head: int | None = None,
    idempotency_key: str | None = None,
) -> WriteOutcome:
    """Write the changes to the ref, merging stale ones and turning protected or conflicting ones into a proposal."""
    by.require(Permission.WRITE)
    by.require_ref(ref.branch_id)
    protected = ref.store.protection and not ref.branch
    if not protected and all(w.src_version is None and w.patch is None and w.origin is None for w in writes):
        return WriteOutcome(
            write_batch(
                ref, writes, by=by, message=message, expected_head=expected_head, idempotency_key=idempotency_key
            )
        )
    spelled = respelled(writes, Speller(ref, by.visibility))
    checked_paths(spelled, by.visibility)
    receipt = IdempotencyKey(
        ref.store, by, idempotency_key, lambda: [ref.branch_id, check_message(message), *map(vars, writes)]
    )
    if earlier := receipt.earlier():
        return WriteOutcome.recalled(earlier)
    writes = with_sources(ref, spelled, by=by)
    candidates = inputs_from_requests(ref, writes, by=by)
    return Submission(ref, by, check_message(message), receipt, candidates, writes, expected_head).run()


def with_sources(
    ref: Ref, writes: Sequence[ChangeRequest], *, by: Caller, task_sight: OverlayView | None = None
) -> list[ChangeRequest]:
    """Resolve each `derived_from` path to the revision that the writer saw: at its src_version, in its task, or now."""
    bound, arriving = list(writes), {write.to or write.path for write in writes if write.op != "delete"}
    deriving = [index for index, write in enumerate(writes) if write.origin and write.origin.derived_from]
    for version in {writes[index].src_version for index in deriving}:
        group = [index for index in deriving if writes[index].src_version == version]
        wanted = {path for index in group if (origin := writes[index].origin) for path in origin.derived_from}
        if version is None and task_sight:
            sources = _sources(task_sight, wanted)
        else:
            with open_view(ref, by, PRESENT if version is None else ViewRequest(version, include_legacy=True)) as view:
                sources = _sources(OverlayView(view), wanted)
        if unknown := wanted - sources.keys() - arriving:
            raise InvalidInput("derived_from names {path}, which is not in the writer's view.", path=min(unknown))
        for index in group:
            if origin := writes[index].origin:
                revisions = [key for path in origin.derived_from if (key := sources.get(path))]
                late = [path for path in origin.derived_from if not sources.get(path)]
                bound[index] = replace(writes[index], origin=replace(origin, revisions=revisions, paths=late))
    return bound


def _sources(sight: OverlayView, paths: set[str]) -> dict[str, int | None]:
    """Return the id of the last live revision at each path, or None where a task's uncommitted text is there."""
    found: dict[str, int | None] = {}
    for path, seen in sight.at_paths(paths).items():
        live = last_live(sight.view, seen) if isinstance(seen, Revision) and seen.deleted else seen
        found[path] = live.id if isinstance(live, Revision) else None
    return found
