"""The page that finds the revisions which introduced a wrong fact (the roots), and previews and applies a rollback."""

from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.graph_svg import Drawing, Node, draw
from console.web.common.labels import files_phrase
from console.web.common.preview import PreviewOrConfirmForm, preview_or_apply
from console.web.common.usage import Feature
from console.web.forms.base import OperationForm, TimeRangeForm, form_errors
from console.web.forms.fields import ListField, NumberField, PathField, RawTextField, TextField
from console.web.history.diffs import FileDiff, text_diff
from console.web.history.restore import show_undone
from memory.access.roles import Permission
from memory.ledger.read.content import readable_texts
from memory.ledger.write.requests import ChangeRequest
from memory.merging.models import State
from memory.merging.proposals.lifecycle import visible_proposals
from memory.operations.base import preview
from memory.rollback.cleaning import Fate
from memory.rollback.operation import Rollback
from memory.rollback.plan import Correction, RollbackPlan, RollbackRequest, require_may_roll_back
from memory.rollback.proposals import tainted_proposals
from memory.rollback.roots import Root
from memory.rollback.suggestions import Suggestion, exposed_tasks, suggestions_for
from memory.tasks.lifecycle import visible_tasks
from memory.text import versions
from memory.text.textarea import as_typed

_FILES_SHOWN, _FILES_DRAWN, _TASKS_SHOWN = 100, 40, 20


def _parse_revisions(names: list[str]) -> list[Root]:
    """Parse names of the form `VERSION:PATH`."""
    parts = (name.partition(":") for name in names)
    return [Root(path, NumberField(required=True).clean(version)) for version, _colon, path in parts]


class RootsForm(OperationForm, TimeRangeForm):
    field_order = ["path", "version", "source", "actor", "task"]
    path = PathField(_("Path, or folder/"))
    version = NumberField(_("Version"), {"inputmode": "numeric", "size": 13}, widget=forms.TextInput)
    source = TextField(_("Stated source"), {"size": 14}, empty_value=None)
    actor = TextField(_("Actor"), {"size": 12}, empty_value=None)
    task = NumberField(_("Task number"), {"inputmode": "numeric", "size": 8}, widget=forms.TextInput)
    root: Any = ListField(parse=_parse_revisions)
    """The revisions that were ticked in a search of the history."""
    also = ListField(parse=_parse_revisions)
    """The suggested revisions that were ticked in the preview."""

    def roots(self) -> list[Root]:
        if not (data := self.valid_data()):
            return []
        since, until = (versions.from_time(time) if time else None for time in (data.since, data.until))
        path, prefix = (None, data.path) if data.path.endswith("/") else (data.path or None, None)
        typed = Root(path, data.version, prefix, data.source, data.actor, data.task, since, until)
        return [root for root in [typed, *(data.root or []), *(data.also or [])] if root != Root()]


class ChoicesForm(OperationForm):
    """The user's choices for the memories in a rollback's preview: leave out, force, or quarantine."""

    listed = ListField()
    """The paths that had a checkbox. A browser sends only the ticked ones, as `take`."""
    take = ListField()
    settle = ListField()
    """`force:PATH` lets the earlier lines win a conflict, and `quarantine:PATH` deletes the whole memory."""


class CorrectionForm(OperationForm):
    correction_path = PathField(_("Path of the correction"), {"placeholder": "corrections/refunds.md"})
    correction = RawTextField(_("Text"), {"rows": 4, "spellcheck": "true"})

    def clean(self) -> None:
        path, text = self.cleaned_data.get("correction_path"), self.cleaned_data["correction"].strip()
        if bool(path) != bool(text) and not self.errors:
            message = _("A correcting memory needs both a path and a text.")
            self.add_error("correction" if path else "correction_path", message)

    def change(self) -> ChangeRequest | None:
        path, text = self.cleaned_data["correction_path"], as_typed(self.cleaned_data["correction"])
        return ChangeRequest("put", path, text.encode()) if path else None


@console_view(Target.REF, "changes", Permission.RESTORE)
def rollback(page: StoreContext) -> HttpResponse:
    require_may_roll_back(page.caller)
    form = page.form(RootsForm)
    if Feature.TASKS not in page.features and not form["task"].data:
        form.hide("task")
    with form_errors([form], field="path" if form["path"].data else ""):
        if roots := form.roots():
            return _preview_or_roll_back(page, form, _request(page, roots))
    return page.render("history/rollback.html", form=form)


def _request(page: StoreContext, roots: list[Root]) -> RollbackRequest:
    """Return the request with the user's choices, except those for memories that these roots don't affect."""
    choices = page.form(ChoicesForm).required_data()
    unticked = set(choices.listed) - set(choices.take)
    if not unticked and not choices.settle:
        return RollbackRequest(roots)
    reached = {item.head.path for item in preview(Rollback(page.ref, RollbackRequest(roots)), by=page.caller).items}
    force = {path for path in reached if f"force:{path}" in choices.settle}
    quarantine = {path for path in reached if f"quarantine:{path}" in choices.settle}
    return RollbackRequest(roots, unticked & reached, force, quarantine)


def _preview_or_roll_back(page: StoreContext, form: RootsForm, request: RollbackRequest) -> HttpResponse:
    correction, confirm, plan = page.form(CorrectionForm), page.form(PreviewOrConfirmForm), None
    with form_errors([correction], field="correction_path"):
        if correction.is_valid():
            operation = Rollback(page.ref, replace(request, correction=correction.change()))
            plan, applied = preview_or_apply(page, confirm, operation)
            # A correction that changes nothing makes no batch.
            if applied and plan.head != page.health.head:
                outcome = _("Rolled back {files}.").format(files=files_phrase(plan.changed_files))
                return show_undone(page, outcome, plan.head)
    if plan is None:
        # The correction was refused, so preview the rest.
        plan = preview(Rollback(page.ref, request), by=page.caller)
        confirm.show(plan=plan.fingerprint)
    context = _preview_context(page, plan) | _task_context(page, form.cleaned_data["task"])
    return page.render(
        "history/rollback.html", form=form, correction=correction, confirm=confirm, choices=request, **context
    )


def _task_context(page: StoreContext, task_id: int | None) -> dict[str, Any]:
    """Return the task that is a root, if there is one, and its open proposals, which a rollback does not close."""
    if task_id is None:
        return {}
    waiting = visible_proposals(page.store, page.caller).filter(task_id=task_id, state=State.OPEN)
    return {
        "root_task": visible_tasks(page.store.main, by=page.caller).filter(id=task_id).first(),
        "waiting": waiting.order_by("id").values_list("id", flat=True),
    }


def _preview_context(page: StoreContext, plan: RollbackPlan) -> dict[str, Any]:
    conflicts_first = sorted(plan.uncorrected, key=lambda item: (not item.detail, item.fate == Fate.CLEAN))
    listed, encodings = page.paginate(conflicts_first, _FILES_SHOWN), page.store.encodings
    texts = readable_texts(item.head for item in listed.items if not item.head.deleted)
    suggestions, tasks = suggestions_for(page.ref, plan, by=page.caller), exposed_tasks(page.ref, plan, by=page.caller)
    return {
        "plan": plan,
        "rows": [
            (item, text_diff(texts.get(item.head.id, b""), (item.change and item.change.text) or b"", encodings))
            for item in listed.items
        ],
        "next": listed.next,
        "listed_paths": {item.head.path for item in listed.items},
        "correction_diff": plan.correction and _correction_diff(plan.correction, encodings),
        "proposals": tainted_proposals(page.store, plan.carriers, by=page.caller),
        "suggestions": suggestions,
        "drawing": _drawing(page, plan, suggestions),
        "undrawn": max(0, len(plan.items) - _FILES_DRAWN),
        "tasks": page.paginate(tasks, _TASKS_SHOWN, "tasks_after"),
        "task_count": tasks.count(),
    }


def _correction_diff(correction: Correction, encodings: list[str]) -> FileDiff:
    replaced = [correction.replaces.head] if correction.replaces and not correction.replaces.head.deleted else []
    return text_diff(b"".join(readable_texts(replaced).values()), correction.change.text, encodings)


def _drawing(page: StoreContext, plan: RollbackPlan, suggestions: list[Suggestion]) -> Drawing:
    items = {item.head.memory_id: item for item in plan.items[:_FILES_DRAWN]}
    nodes = {
        key: Node(key, i.head.path, i.memory.depth, page.link("provenance", path=i.head.path), i.fate)
        for key, i in items.items()
    }
    edges = {
        (source.memory_id, key, "declared")
        for key, item in items.items()
        for source in item.memory.bad.values()
        if source
    }
    for suggestion in suggestions[: _FILES_DRAWN // 4]:
        revision, source = suggestion.revision, suggestion.source.memory_id
        if source in items:
            url = page.link("provenance", path=revision.path, data_version=revision.data_version)
            nodes.setdefault(
                revision.memory_id, Node(revision.memory_id, revision.path, nodes[source].column + 1, url, "suggested")
            )
            edges.add((source, revision.memory_id, suggestion.kind))
    return draw(list(nodes.values()), sorted(edge for edge in edges if edge[0] != edge[1]))
