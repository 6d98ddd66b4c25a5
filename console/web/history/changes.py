"""The pages that list batches, show one batch, and compare the whole store at two versions."""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.forms.base import QueryForm, TimeRangeForm
from console.web.forms.fields import PrefixField, TextField
from console.web.history.diffs import FileDiff, file_diffs
from memory.access.audit import Action
from memory.digest.rows import preview_batches
from memory.history.compare import compare_versions, has_had_memories
from memory.history.log import BatchFilter, batch_changes, find_batch, list_batches, position_of
from memory.history.tags import list_tags, named_range, tags_by_version
from memory.ledger.coverage import was_watched
from memory.ledger.models import OPEN
from memory.ledger.read.revisions import predecessors
from memory.ledger.read.views import ViewRequest, open_view
from memory.ledger.refs import ref_of_batch
from memory.merging.proposals.lifecycle import visible_proposals
from memory.rollback.suggestions import exposed_tasks_of_rollback
from memory.tasks.steps import task_behind
from memory.tasks.writers import writers_of
from memory.text import versions

_TAGS_OFFERED = 200


class ChangesForm(TimeRangeForm):
    field_order = ["actor", "prefix"]
    actor = TextField(_("Actor"), {"size": 12})
    prefix: Any = PrefixField()


class CompareForm(QueryForm):
    old = TextField(
        _("From"),
        {"list": "tags", "required": True, "placeholder": _("A version, a tag, or a time such as 2026-05-28")},
    )
    new = TextField(_("To"), {"list": "tags"})
    prefix: Any = PrefixField({"size": 16})


@console_view(Target.REF, "changes", versioned=True)
def changes(page: StoreContext) -> HttpResponse:
    form = page.form(ChangesForm)
    if not (data := form.valid_data()):
        return page.render("history/changes.html", form=form)
    span = versions.from_time(data.since) if data.since else 0, versions.from_time(data.until) if data.until else OPEN
    wanted = BatchFilter(*span, data.actor, data.prefix)
    with page.reading() as view:
        batches = list_batches(view, wanted, before=page.number("after"), limit=PAGE_SIZE // 2)
        tags = tags_by_version(view, [summary.batch.data_version for summary in batches.items])
        previews = preview_batches(view, batches.items, data.prefix, by=page.caller)
    return page.render("history/changes.html", batches=batches, previews=previews, tags=tags, form=form)


@console_view(Target.REF, "changes", versioned=True)
def batch(page: StoreContext, version: int) -> HttpResponse:
    # Versions are unique in a store, so a link to a batch need not name its branch.
    ref, visibility = ref_of_batch(page.ref, version), page.caller.visibility
    # A branch's name may identify a person, so a restricted user has to know it.
    page = page if ref.branch and visibility.restricted else replace(page, ref=ref)
    with open_view(page.ref, page.caller, ViewRequest(version)) as view:
        summary = find_batch(view, version)
        revisions = batch_changes(view, summary.batch, after=page.number("after") or 0, limit=PAGE_SIZE)
        # A memory that was moved in from a folder that the user can't see is shown as new.
        before = {key: old for key, old in predecessors(view, revisions.items).items() if visibility.allows(old.path)}
        diffs = file_diffs(
            [(before.get(revision.memory_id), revision) for revision in revisions.items], page.store.encodings
        )
        is_rollback = summary.batch.action == Action.ROLLBACK
        tasks = exposed_tasks_of_rollback(page.ref, version, by=page.caller) if is_rollback else None
        return page.render(
            "history/batch.html",
            summary=summary,
            rows=list(zip(revisions.items, diffs, strict=True)),
            next=revisions.next,
            any_writable=bool(revisions.next)
            or any(page.caller.writable.allows(r.path) for r in revisions.items)
            or not page.caller.confined,
            all_erased=len(diffs) == summary.changes and all(map(_needs_erased_text, diffs)),
            log_position=position_of(view),
            tasks=None if tasks is None else page.paginate(tasks, cursor="tasks_after"),
            task=task_behind(page.store, version, by=page.caller),
            writers=writers_of(page.store, revisions.items, by=page.caller),
            proposal=visible_proposals(page.store, page.caller).filter(data_version=version).first(),
            tags=tags_by_version(view, [version]),
        )


def _needs_erased_text(change: FileDiff) -> bool:
    """Return whether a revert must skip this change because a text is erased. Undoing a create needs no text."""
    return change.old is not None and any(
        side.erasure for side in (change.old, change.new) if side and not side.deleted
    )


@console_view(Target.REF, "changes", versioned=True)
def compare(page: StoreContext) -> HttpResponse:
    form, comparison = page.form(CompareForm), {}
    form.fields["new"].widget.attrs["placeholder"] = _("The viewed version") if page.past else _("The present")
    with page.form_errors():
        if (data := form.valid_data()) and data.old:
            comparison = _comparison(page, data.old, data.new, data.prefix)
    tags = list_tags(page.store, by=page.caller)[:_TAGS_OFFERED]
    return page.render("history/compare.html", form=form, tags=tags, **comparison)


def _comparison(page: StoreContext, old_name: str, new_name: str, prefix: str) -> dict[str, Any]:
    named = named_range(page.ref, old_name, new_name, timezone.get_current_timezone(), by=page.caller)
    with page.reading() as view:
        old, new = (view.version if version is None else version for version in named)
        result = compare_versions(view, old, new, prefix=prefix, offset=page.number("after") or 0, limit=PAGE_SIZE)
        unmatched = bool(prefix) and not result.total and not has_had_memories(view, prefix, max(old, new))
        items = result.differences.items
        diffs = file_diffs([(item.old, item.new) for item in items], page.store.encodings)
    rows = [(item, new if item.new else old, diff) for item, diff in zip(items, diffs, strict=True)]
    partial = not all(was_watched(page.store, version) for version in (old, new))
    return {"result": result, "rows": rows, "old": old, "new": new, "partial": partial, "unmatched": unmatched}
