"""The list of experiments, the page of one, and the preview that removes its lines."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.labels import files_phrase
from console.web.common.preview import ConfirmForm, preview_or_apply
from console.web.forms.base import Form
from console.web.history.diffs import text_diff
from console.web.history.restore import show_undone
from memory.access.roles import Permission
from memory.db.pagination import newest_first
from memory.experiments import lifecycle
from memory.experiments.lines import ReadLine, read_lines, writers_of_lines
from memory.experiments.models import Stage, Trial
from memory.experiments.proposals import is_outdated
from memory.experiments.removal import RemoveLines, has_lines_to_remove
from memory.experiments.trials import trials_of
from memory.ledger.read.content import readable_texts
from memory.releases.migrate.restore_warnings import warn_of_revert
from memory.text.checks.masking import safe_lines

_SHOWN, _MOST_PLOTTED = PAGE_SIZE // 2, 500
_ROW_PIXELS, _MOST_PIXELS = 18, 280


class Plot(NamedTuple):
    """Trials from top to bottom, each placed by the rank of its value: a version, or a number of changes."""

    marks: list[tuple[str, str, Trial]]
    """The x and y of each trial, as percentages."""
    first: int
    last: int
    boundary: str | None
    """The x of the value that the search arrived at."""
    height: int


def _plot(trials: Sequence[Trial], value_of: Callable[[Trial], int], found: int | None = None) -> Plot | None:
    if len(values := sorted(set(map(value_of, trials)))) < 2:
        return None
    x = {value: f"{rank / (len(values) - 1):.2%}" for rank, value in enumerate(values)}
    marks = [(x[value_of(trial)], f"{(row + 0.5) / len(trials):.2%}", trial) for row, trial in enumerate(trials)]
    return Plot(marks, values[0], values[-1], x.get(found or -1), min(_ROW_PIXELS * len(trials), _MOST_PIXELS))


def _masked(read: ReadLine) -> str | None:
    number = read.line.number
    return safe_lines(read.context, [number])[number] if read.context and number else None


@console_view(Target.STORE, "tasks")
def experiments(page: StoreContext) -> HttpResponse:
    listed = newest_first(lifecycle.visible_experiments(page.store, by=page.caller), page.number("after"), _SHOWN)
    return page.render("review/experiments.html", experiments=listed)


@console_view(Target.STORE, "tasks")
def experiment(page: StoreContext, experiment_id: int) -> HttpResponse:
    experiment = lifecycle.find_experiment(page.store, experiment_id, by=page.caller)
    with page.form_errors():
        if page.form(Form, "delete").is_valid():
            lifecycle.delete_experiment(experiment, by=page.caller)
            return page.go_to("experiments", _("The experiment is deleted."))
    lines, plotted = read_lines(experiment), list(trials_of(experiment).exclude(verdict="")[:_MOST_PLOTTED])
    with page.reading() as view:
        writers = writers_of_lines(view, [read.line for read in lines[:_SHOWN]], by=page.caller)
    of_versions = [trial for trial in plotted if trial.stage in (Stage.ENDS, Stage.VERSIONS)]
    return page.render(
        "review/experiment.html",
        experiment=experiment,
        outdated=is_outdated(experiment),
        lines=[(read.line, _masked(read), writer) for read, writer in zip(lines, writers, strict=False)],
        line_count=len(lines),
        more_lines=len(lines) - _SHOWN,
        removable=has_lines_to_remove(experiment),
        versions_plot=_plot(of_versions, lambda t: t.task.data_version, experiment.figures.get("first_bad_version")),
        lines_plot=_plot([trial for trial in plotted if trial.stage == Stage.LINES], lambda trial: trial.changes),
        trials=page.paginate(trials_of(experiment)),
        offset=page.number("after") or 0,
    )


@console_view(Target.STORE, "tasks", Permission.RESTORE)
def remove_lines(page: StoreContext, experiment_id: int) -> HttpResponse:
    experiment = lifecycle.find_experiment(page.store, experiment_id, by=page.caller)
    form = page.form(ConfirmForm, initial={"reason": _("Experiment {number}").format(number=experiment.id)})
    plan, applied = preview_or_apply(page, form, RemoveLines(experiment))
    if applied and plan.changes:
        done = _("Removed the lines from {files}.").format(files=files_phrase(len(plan.changes)))
        return show_undone(page, done, plan.head)
    changes = page.paginate(plan.changes, PAGE_SIZE // 4)
    texts = readable_texts(change.now for change in changes.items if not change.now.deleted)
    return page.render(
        "review/remove_lines.html",
        experiment=experiment,
        form=form,
        plan=plan,
        schema_warning=warn_of_revert(page.ref, plan, by=page.caller),
        rows=[(c, text_diff(texts.get(c.now.id, b""), c.text or b"", page.store.encodings)) for c in changes.items],
        next=changes.next,
    )
