"""The list of tasks, the page of one task, and the comparison of how tasks fared with and without a memory."""

from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from console.exports.tasks import tasks_response
from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.common.preview import ConfirmForm
from console.web.forms.base import Form, QueryForm
from console.web.forms.fields import ChoiceField, NumberField, TextField
from console.web.history.diffs import FileDiff, file_diffs, text_diff
from console.web.memories.memory import with_revision
from console.web.review.branches import input_diff
from console.web.review.sessions import timeline_context
from memory.access.roles import Permission
from memory.db.pagination import newest_first
from memory.ledger.batch import check_reason
from memory.ledger.models import Ref, Revision
from memory.ledger.read.views import View, open_view
from memory.operations.base import execute, preview
from memory.tasks import lifecycle, steps
from memory.tasks.lifecycle import ALL_TASKS
from memory.tasks.models import StepKind, Task, TaskWrite, Writes
from memory.tasks.outcomes.attribution import CAVEAT, Standing, Subject, attribute
from memory.tasks.writes import submit

_SHOWN = PAGE_SIZE // 2


class TaskFilterForm(QueryForm):
    name = TextField(_("Task name"), widget=forms.SearchInput)
    group = TextField(_("Group"), {"size": 14})
    label = TextField(_("Label"), {"size": 12})
    external_id = TextField()
    outcome = ChoiceField(_("Outcome"), {"": _("Any"), **NAMES["outcome"]})

    def task_filter(self) -> lifecycle.TaskFilter:
        """Build a `TaskFilter` from the form. Fields that have an error are left blank."""
        return lifecycle.TaskFilter(**{name: value or "" for name, value in vars(self.sent_values()).items()})


class MergeTaskForm(ConfirmForm):
    through = NumberField()
    """The last write step that the page showed. Later writes are not merged."""


@console_view(Target.REF, "tasks", versioned=True)
def tasks(page: StoreContext) -> HttpResponse:
    form = page.form(TaskFilterForm)
    task_filter = form.task_filter()
    matching = lifecycle.visible_tasks(page.ref, task_filter, by=page.caller)
    matching = matching.filter(data_version__lte=page.past.version) if page.past else matching
    listed = newest_first(matching, page.number("after"), _SHOWN)
    filtered = form.errors or task_filter != lifecycle.ALL_TASKS
    return page.render("review/tasks.html", form=form, tasks=listed, filtered=filtered)


@console_view(Target.REF, "tasks")
def export(page: StoreContext) -> HttpResponseBase:
    form = page.form(TaskFilterForm)
    if form.errors:
        return page.render("review/tasks.html", form=form, filtered=True)
    return tasks_response(page.ref, form.task_filter(), by=page.caller)


@console_view(Target.REF, "tasks", versioned=True)
def task(page: StoreContext, task_id: int) -> HttpResponse:
    task = lifecycle.find_task(page.store.main, task_id, by=page.caller)
    # The page's links lead to the branch that the task ran on.
    page = replace(page, ref=task.ref)
    form = page.form(MergeTaskForm)
    with page.form_errors():
        if page.form(Form, "delete").is_valid():
            lifecycle.delete_task(task, by=page.caller)
            return replace(page, ref=page.store.main).go_to("tasks", _("The task is deleted."))
        if data := form.valid_data():
            page.caller.require(Permission.WRITE)
            merge, reason = submit.MergeTask(task, data.through), check_reason(data.reason)
            outcome = execute(merge, by=page.caller, reason=reason, expected_plan=data.plan).outcome
            if outcome and (outcome.needs_review or outcome.wrote):
                return replace(page, ref=task.target).go_to_result(outcome, str(_("The task’s writes are merged.")))
            return HttpResponseRedirect(page.link("task", task.id))
    pending = _pending_writes(page, task, form) if task.writes == Writes.PRIVATE and not task.is_trial else {}
    with open_view(page.ref, lifecycle.acting_in(task, page.caller), task.view_request) as view:
        consumed, today = steps.consumed_by(task, by=page.caller), steps.current_ref(task)
        changed = [used for used in consumed if used.changed]
        return page.render(
            "review/task.html",
            task=task,
            visible=view.memories().count(),
            legacy_omitted=view.legacy_omitted(),
            consumed=consumed[:_SHOWN],
            more_consumed=len(consumed) - _SHOWN,
            changed=list(zip(changed, _changes_since(changed[:_SHOWN], page.ref, today), strict=False)),
            more_changed=len(changed) - _SHOWN,
            today=today.branch.name if today.branch else "",
            **(timeline_context(page, task) if task.is_session else _steps_context(page, task)),
            **pending,
        )


def _steps_context(page: StoreContext, task: Task) -> dict[str, Any]:
    """Return the steps to list. The URL's `write` is a version whose step must be among them."""
    focus, after = page.number("write"), page.number("after")
    if focus and after is None:
        up_to = task.steps.filter(id__lte=task.steps.filter(data_version=focus).values("id")[:1]).order_by("-id")
        after = up_to.values_list("id", flat=True)[_SHOWN // 2 :].first()
    return {"steps": steps.list_steps(task, after=after or 0, limit=_SHOWN), "focus": focus, "skips": focus and after}


def _pending_writes(page: StoreContext, task: Task, form: MergeTaskForm) -> dict[str, Any]:
    """Return the template variables for the task's unmerged private writes, with `form` if the caller may merge."""
    through, may_merge = submit.last_write(task), replace(page, ref=task.target).may["write"] and not page.past
    may_merge = may_merge and page.caller.writable.covers(task.writable)
    if may_merge:
        plan = preview(submit.MergeTask(task, through), by=page.caller)
        form.show(plan=plan.fingerprint, through=through)
    changes = plan.inputs if may_merge else submit.pending_inputs(task, by=page.caller, through=through)
    return {
        "form": form if may_merge else None,
        "pending": [(change, input_diff(change, page.store.encodings)) for change in changes[:_SHOWN]],
        "pending_count": len(changes),
        "more_pending": len(changes) - _SHOWN,
    }


def _changes_since(changed: list[steps.Consumed], then: Ref, today: Ref) -> list[FileDiff]:
    pairs = [(used.revision, used.now) for used in changed]
    if then.branch_id == today.branch_id:
        return file_diffs(pairs, then.store.encodings)
    # A diff that is loaded later must have both its sides on one branch, so these diffs are all computed now.
    return [diff for pair in pairs for diff in file_diffs([pair], then.store.encodings)]


@console_view(Target.REF, "tasks", versioned=True)
def step(page: StoreContext, task_id: int, step_id: int) -> HttpResponse:
    """Show the texts that a write step submitted, or run a search step again."""
    task = lifecycle.find_task(page.store.main, task_id, by=page.caller)
    page, context = replace(page, ref=task.ref), dict[str, Any]()
    if task.steps.filter(id=step_id, kind=StepKind.WRITE).exists():
        written = steps.submitted(task, step_id, by=page.caller, limit=_SHOWN)
        context["written"] = [(row, text_diff(before, after, page.store.encodings)) for row, before, after in written]
        context["more_written"] = TaskWrite.objects.filter(step_id=step_id).count() - len(written)
    else:
        rerun = context["rerun"] = steps.run_again(task, step_id, by=page.caller)
        context["ranks"] = {used.path: used.rank for used in rerun.recorded.consumed}
        context["sides"] = [(_("Run again in its view"), rerun.then), (_("Run again now"), rerun.now)]
    return page.render("review/step.html", fragment="review/partials/step.html", task=task, **context)


@console_view(Target.REF, "files", versioned=True)
@with_revision
def attribution(page: StoreContext, view: View, revision: Revision) -> HttpResponse:
    form, line, standing = page.form(TaskFilterForm), page.number("line"), page.choice("standing", ["", *Standing])
    form.hide("outcome")
    subject = Subject(revision, whole_memory=line is None and not page.text("revision"), line=line)
    result = attribute(view, subject, form.task_filter(), by=page.caller)
    return page.render(
        "review/attribution.html",
        form=form,
        revision=revision,
        subject=subject,
        result=result,
        has_tasks=any(rate.tasks for rate in result.groups.values()),
        filtered=form.errors or form.task_filter() != ALL_TASKS,
        caveat=CAVEAT,
        standing=standing,
        tasks=standing and newest_first(result.tasks_in(standing), page.number("after"), PAGE_SIZE // 4),
    )
