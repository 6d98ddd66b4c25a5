"""How tasks fared with and without a memory, one text of it, or one line."""

from django.http import HttpResponse

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext, chosen
from console.web.common.decorators import console_view
from console.web.memories.memory import with_revision
from console.web.review.tasks import task_filter
from memory.db.pagination import page_of
from memory.ledger.models import OPEN, Revision
from memory.ledger.read.views import View
from memory.tasks.attribution import CAVEAT, Standing, Subject, attribute
from memory.tasks.lifecycle import ALL_TASKS

_SHOWN = PAGE_SIZE // 4


@console_view(Target.REF, "files", versioned=True)
@with_revision
def attribution(page: StoreContext, view: View, revision: Revision) -> HttpResponse:
    line, wanted = page.number("line"), task_filter(page)
    subject = Subject(revision, whole_memory=line is None and not page.text("revision"), line=line)
    result, standing = attribute(view, subject, wanted, by=page.caller), chosen(page.request.GET, "standing", Standing)
    members = result.tasks_in(standing).filter(id__lt=page.number("after") or OPEN)[: _SHOWN + 1] if standing else []
    return page.render(
        "review/attribution.html",
        revision=revision,
        subject=subject,
        result=result,
        has_tasks=any(rate.tasks for rate in result.groups.values()),
        filtered=wanted != ALL_TASKS,
        caveat=CAVEAT,
        standing=standing,
        tasks=page_of(members, _SHOWN, lambda task: task.id),
    )
