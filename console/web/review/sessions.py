"""The timeline on the page of an agent's session."""

from typing import Any

from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.history.diffs import file_diffs
from console.web.review.branches import input_diff
from memory.merging.proposals.lifecycle import merge_input_of
from memory.rollback.suggestions import rollbacks_of
from memory.tasks.models import StepKind, Task
from memory.tasks.sessions.timeline import Timeline

_SHOWN = PAGE_SIZE // 2
# These tools write the file themselves. With any other, we only know that the file changed during the call.
_FILE_TOOLS = ("write", "edit", "multiedit")
_SHELL_TOOLS = ("bash", "powershell", "exec")


def timeline_context(page: StoreContext, task: Task) -> dict[str, Any]:
    """Return the variables of review/partials/timeline.html.

    If the URL names a write, by its version (`write`) or its `proposal`, the timeline starts just before that write.
    It does the same for a `step`, whose details are then open.
    """
    timeline, focus, start = Timeline(task, by=page.caller), page.number("write"), page.number("after")
    proposal, step_id = page.number("proposal"), page.number("step")
    start = timeline.lead_up_to(focus, proposal, step_id) if start is None or start >= len(timeline) else start
    end, prompt = min(start + _SHOWN, len(timeline)), timeline.prompt_before(start)
    pinned = [] if prompt is None else [prompt]
    entries = timeline.entries([*pinned, *range(start, end)], first_path=page.text("path"))
    # Only the first diffs are computed at once, so the write that was asked for goes first.
    writes = sorted((w for entry in entries for w in entry.writes), key=lambda w: w.step.data_version != focus)
    pairs, encodings = [pair for write in writes for pair in write.committed], page.store.encodings
    first = min([start, *pinned])
    return {
        "entries": entries,
        "diffs": {new.id: diff for (_old, new), diff in zip(pairs, file_diffs(pairs, encodings), strict=True)},
        "proposed_diffs": {c.id: input_diff(merge_input_of(c), encodings) for w in writes for c in w.proposed},
        "focus": focus,
        "focused_proposal": proposal,
        "focused_step": step_id,
        "earlier": {"count": first, "start": max(0, first - _SHOWN)},
        "skipped": {"count": start - first - 1, "prompt": prompt, "start": max(first, start - _SHOWN // 2)},
        "later": {"count": len(timeline) - end, "start": end},
        "counts": {kind: timeline.count(kind) for kind in (StepKind.PROMPT, StepKind.TOOL, StepKind.WRITE)},
        "has_committed": timeline.has_committed,
        "rollbacks": rollbacks_of(task, by=page.caller),
        "file_tools": _FILE_TOOLS,
        "shell_tools": _SHELL_TOOLS,
    }
