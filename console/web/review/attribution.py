"""The page that compares how tasks fared with and without a memory, one revision of it, or one line."""

from django.http import HttpResponse

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.memories.memory import with_revision
from console.web.review.tasks import TaskFilterForm
from memory.db.pagination import newest_first
from memory.ledger.models import Revision
from memory.ledger.read.views import View
from memory.tasks.attribution import CAVEAT, Standing, Subject, attribute
from memory.tasks.lifecycle import ALL_TASKS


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
