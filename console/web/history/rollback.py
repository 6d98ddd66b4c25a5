"""Choosing the roots of a rollback, its preview, and the rollback."""

from dataclasses import replace

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.graph_svg import Drawing, Node, draw
from console.web.common.labels import files_phrase
from console.web.history.diffs import FileDiff, text_diff
from console.web.history.restore import show_undone
from memory.access.roles import Permission
from memory.core.errors import InvalidInput, PastviewError
from memory.ledger.read.content import readable_texts
from memory.ledger.write.requests import ChangeRequest
from memory.operations.base import execute, preview
from memory.rollback.cleaning import Fate
from memory.rollback.operation import Rollback
from memory.rollback.plan import Correction, RollbackPlan, RollbackRequest
from memory.rollback.proposals import tainted_proposals
from memory.rollback.roots import Root
from memory.rollback.suggestions import Suggestion, exposed_tasks, suggestions_for
from memory.text import versions
from memory.text.textarea import as_typed

_DRAWN, _TASKS = 40, 20


def _revision_root(named: str) -> Root:
    """`VERSION:PATH`."""
    version, _colon, path = named.partition(":")
    if not (version.isascii() and version.isdigit() and len(version) < 19):
        raise InvalidInput("{name} must be a whole number, not {value!r}.", name="root", value=version[:100])
    return Root(path, int(version))


def _roots(page: StoreContext) -> list[Root]:
    since, until = (versions.from_time(time) if time else None for time in page.time_range())
    path = page.text("path") or None
    source, actor = (page.text(name).strip() or None for name in ("source", "actor"))
    place = (None, path) if path and path.endswith("/") else (path, None)
    selected = Root(place[0], page.number("version"), place[1], source, actor, page.number("task"), since, until)
    named = [*page.request.GET.getlist("root"), *page.request.POST.getlist("also")]
    return [*([selected] if selected != Root() else []), *map(_revision_root, named)]


def _request(page: StoreContext, roots: list[Root]) -> RollbackRequest:
    """A choice about a memory that the roots no longer reach is dropped."""
    form = page.request.POST
    unticked = set(form.getlist("listed")) - set(form.getlist("take"))
    settled = [choice.partition(":") for choice in form.getlist("settle")]
    if not unticked and not settled:
        return RollbackRequest(roots)
    reached = {item.head.path for item in preview(Rollback(page.ref, RollbackRequest(roots)), by=page.caller).items}
    force, quarantine = (
        {path for how, _colon, path in settled if how == wanted} & reached for wanted in ("force", "quarantine")
    )
    return RollbackRequest(roots, unticked & reached, force, quarantine)


def _correction(page: StoreContext) -> ChangeRequest | None:
    form = page.request.POST
    path, text = page.trim_path(form.get("correction_path", "")), as_typed(form.get("correction", ""))
    if bool(path) != bool(text.strip()):
        raise InvalidInput("A correcting memory needs both a path and a text.")
    return ChangeRequest("put", path, text.encode()) if path else None


def _plan(page: StoreContext, request: RollbackRequest) -> tuple[RollbackPlan, PastviewError | None]:
    """Plan with the correction that was typed. If that is refused, plan without it, and return the refusal too."""
    try:
        if correction := _correction(page):
            return preview(Rollback(page.ref, replace(request, correction=correction)), by=page.caller), None
    except FORM_ERRORS as refusal:
        return preview(Rollback(page.ref, request), by=page.caller), refusal
    return preview(Rollback(page.ref, request), by=page.caller), None


@console_view(Target.REF, "changes", Permission.RESTORE)
def rollback(page: StoreContext) -> HttpResponse:
    form = page.request.POST
    try:
        if not (roots := _roots(page)):
            return page.render("history/rollback.html")
        request = _request(page, roots)
        plan, error = _plan(page, request)
    except FORM_ERRORS as refusal:
        return page.render("history/rollback.html", error=refusal)
    if "apply" in form and error is None:
        try:
            operation = Rollback(page.ref, replace(request, correction=_correction(page)))
            done = execute(operation, by=page.caller, reason=form.get("reason", ""), expected_plan=form.get("plan", ""))
            if done.head != plan.head:
                outcome = _("Rolled back {files}.").format(files=files_phrase(plan.changed_files))
                return show_undone(page, outcome, done.head)
        except FORM_ERRORS as refusal:
            error, (plan, _refusal) = refusal, _plan(page, request)
    items = sorted(plan.uncorrected, key=lambda item: (not item.detail, item.fate == Fate.CLEAN))[:PAGE_SIZE]
    texts, encodings = readable_texts(item.head for item in items if not item.head.deleted), page.store.encodings
    suggestions, tasks = (
        suggestions_for(page.ref, plan, by=page.caller),
        exposed_tasks(page.ref, plan, by=page.caller),
    )
    return page.render(
        "history/rollback.html",
        error=error,
        plan=plan,
        choices=request,
        rows=[
            (item, text_diff(texts.get(item.head.id, b""), (item.change and item.change.text) or b"", encodings))
            for item in items
        ],
        unseen=len(plan.uncorrected) - len(items),
        correction_diff=plan.correction and _correction_diff(plan.correction, encodings),
        proposals=tainted_proposals(page.store, plan.carriers, by=page.caller),
        also=[(named, named.partition(":")[2]) for named in form.getlist("also")],
        suggestions=suggestions,
        drawing=_drawing(page, plan, suggestions),
        tasks={"items": tasks[:_TASKS]},
        task_count=tasks.count(),
        reason=form.get("reason", ""),
    )


def _correction_diff(correction: Correction, encodings: list[str]) -> FileDiff:
    replaced = [correction.replaces.head] if correction.replaces and not correction.replaces.head.deleted else []
    return text_diff(b"".join(readable_texts(replaced).values()), correction.change.text, encodings)


def _drawing(page: StoreContext, plan: RollbackPlan, suggestions: list[Suggestion]) -> Drawing:
    items = {item.head.memory_id: item for item in plan.items[:_DRAWN]}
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
    for suggestion in suggestions[: _DRAWN // 4]:
        revision, source = suggestion.revision, suggestion.source.memory_id
        if source in items:
            url = page.link("provenance", path=revision.path, data_version=revision.data_version)
            nodes.setdefault(
                revision.memory_id, Node(revision.memory_id, revision.path, nodes[source].column + 1, url, "suggested")
            )
            edges.add((source, revision.memory_id, suggestion.kind))
    return draw(list(nodes.values()), sorted(edge for edge in edges if edge[0] != edge[1]))
