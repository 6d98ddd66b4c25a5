"""The list of tasks, and one task: what it could see, consumed and wrote."""

from dataclasses import replace

from django.http import HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.translation import gettext as _

from console.exports.tasks import tasks_response
from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext, chosen, whole_number
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.history.diffs import FileDiff, file_diffs, text_diff
from memory.access.roles import Permission
from memory.db.pagination import newest_first
from memory.ledger.batch import check_reason
from memory.ledger.models import Ref
from memory.ledger.read.views import open_view
from memory.operations.base import execute
from memory.tasks import lifecycle, steps, writes
from memory.tasks.models import StepKind, Task, Writes

_SHOWN = PAGE_SIZE // 2


def task_filter(page: StoreContext) -> lifecycle.TaskFilter:
    outcome = chosen(page.request.GET, "outcome", NAMES["outcome"]) or ""
    texts = {name: page.text(name).strip() for name in ("name", "group", "external_id", "label")}
    return lifecycle.TaskFilter(**texts, outcome=outcome)


@console_view(Target.REF, "tasks", versioned=True)
def tasks(page: StoreContext) -> HttpResponse:
    wanted = task_filter(page)
    found = lifecycle.visible_tasks(page.ref, wanted, by=page.caller)
    found = found.filter(data_version__lte=page.past.version) if page.past else found
    listed = newest_first(found, page.number("after"), _SHOWN)
    return page.render("review/tasks.html", tasks=listed, filtered=wanted != lifecycle.ALL_TASKS)


@console_view(Target.REF, "tasks")
def export(page: StoreContext) -> HttpResponseBase:
    return tasks_response(page.ref, task_filter(page), by=page.caller)


@console_view(Target.REF, "tasks", versioned=True)
def task(page: StoreContext, task_id: int) -> HttpResponse:
    found, error = lifecycle.find_task(page.store.main, task_id, by=page.caller), None
    # Its links lead to the line that it ran on.
    page = replace(page, ref=found.ref)
    if page.posted:
        try:
            return _act(page, found)
        except FORM_ERRORS as refusal:
            error = refusal
    through = writes.last_write(found)
    pending = writes.pending_inputs(found, by=page.caller, through=through) if found.writes == Writes.PRIVATE else []
    with open_view(page.ref, lifecycle.acting_in(found, page.caller), found.view_request) as view:
        consumed = steps.consumed_by(found, by=page.caller)
        changed, today = [used for used in consumed if used.changed][:_SHOWN], steps.current_ref(found)
        return page.render(
            "review/task.html",
            error=error,
            task=found,
            visible=view.memories().count(),
            legacy_omitted=view.legacy_omitted(),
            consumed=consumed[:_SHOWN],
            more_consumed=max(0, len(consumed) - _SHOWN),
            changed=list(zip(changed, _changes_since(changed, page.ref, today), strict=True)),
            today=today.branch.name if today.branch else "",
            may_merge=replace(page, ref=found.target).may["write"],
            steps=steps.list_steps(found, after=page.number("after") or 0, limit=_SHOWN),
            pending=[(c, text_diff(c.base or b"", c.text or b"", page.store.encodings)) for c in pending[:_SHOWN]],
            pending_count=len(pending),
            through=through,
        )


def _changes_since(changed: list[steps.Consumed], then: Ref, today: Ref) -> list[FileDiff]:
    pairs = [(used.revision, used.now) for used in changed]
    if then.branch_id == today.branch_id:
        return file_diffs(pairs, then.store.encodings)
    # A diff that is loaded later finds both its sides on one line, so these are all made now.
    return [diff for pair in pairs for diff in file_diffs([pair], then.store.encodings)]


def _act(page: StoreContext, found: Task) -> HttpResponse:
    form = page.request.POST
    if "delete" in form:
        lifecycle.delete_task(found, by=page.caller)
        return replace(page, ref=page.store.main).go_to("tasks", _("The task is deleted."))
    page.caller.require(Permission.WRITE)
    reason = check_reason(form.get("reason", ""))
    outcome = execute(writes.MergeTask(found, whole_number(form, "through")), by=page.caller, reason=reason).outcome
    if outcome and (outcome.needs_review or outcome.wrote):
        return replace(page, ref=found.target).wrote(outcome, _("The task’s writes are merged."))
    return HttpResponseRedirect(page.link("task", found.id))


@console_view(Target.REF, "tasks", versioned=True)
def step(page: StoreContext, task_id: int, step_id: int) -> HttpResponse:
    """A search run again, or the texts that a write submitted."""
    found = lifecycle.find_task(page.store.main, task_id, by=page.caller)
    page = replace(page, ref=found.ref)
    if found.steps.filter(id=step_id, kind=StepKind.WRITE).exists():
        written = steps.submitted(found, step_id, by=page.caller, limit=_SHOWN)
        diffs = [(row, text_diff(before, after, page.store.encodings)) for row, before, after in written]
        return page.render("review/step.html", fragment="review/partials/step.html", task=found, written=diffs)
    rerun = steps.run_again(found, step_id, by=page.caller)
    ranks = {used.path: used.rank for used in rerun.recorded.consumed}
    sides = [(_("Run again in its view"), rerun.then), (_("Run again now"), rerun.now)]
    return page.render(
        "review/step.html", fragment="review/partials/step.html", task=found, rerun=rerun, ranks=ranks, sides=sides
    )
