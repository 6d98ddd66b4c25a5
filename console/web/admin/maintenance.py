"""The pages on which an owner verifies, upgrades, prunes or rewrites a whole store, or switches its mode."""

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES, files_phrase, name_of
from console.web.common.preview import ConfirmByNameForm, PlanForm, preview_or_apply
from console.web.forms.base import Form, OperationForm
from console.web.forms.fields import CheckboxField, ChoiceField, NumberField
from memory.access.roles import Permission
from memory.history.extent import history_extent
from memory.ledger.models import Mode
from memory.ledger.worktree.root import root_fault
from memory.operations.prune import Prune, Retention, Thinning, most_pruned
from memory.retention.policy import retention_policy
from memory.search.embedding.embedder import embedder
from memory.stores.details import set_archived
from memory.stores.lost_directory import ConfirmLoss, RewriteDirectory
from memory.stores.modes import SwitchMode
from memory.stores.upgrade import UpgradeLegacy, legacy_files
from memory.stores.verify.run import verify


class ArchiveForm(Form):
    archived = CheckboxField()


class RetentionForm(OperationForm):
    older_than_days = NumberField(_("Days of history to keep"), {"min": 0})
    keep = NumberField(_("Versions of each file to keep"), min_value=1)
    thin = ChoiceField(
        _("Keep the last version of each"),
        {"": _("(no thinning)"), **{period: NAMES["period"][period] for period in Thinning}},
    )


@console_view(Target.STORE, "settings", Permission.MANAGE)
def maintenance(page: StoreContext) -> HttpResponse:
    if data := page.form(ArchiveForm, "archive").valid_data():
        set_archived(page.store, data.archived, by=page.caller)
        return page.go_to(
            "maintenance", _("The store is archived.") if data.archived else _("The store is unarchived.")
        )
    return page.render(
        "admin/maintenance.html",
        has_embedder=embedder.enabled,
        legacy=legacy_files(page.store).count(),
        extent=history_extent(page.store),
        policy=retention_policy(page.store, by=page.caller),
    )


@console_view(Target.STORE, "settings", Permission.MANAGE)
def upgrade(page: StoreContext) -> HttpResponse:
    form = page.form(PlanForm)
    plan, applied = preview_or_apply(page, form, UpgradeLegacy(page.store))
    if not applied:
        return page.render("admin/upgrade.html", form=form, count=len(plan.paths), paths=page.paginate(plan.paths))
    if plan.paths:
        return page.go_to_batch(_("Upgraded {files}.").format(files=files_phrase(len(plan.paths))), plan.head)
    return page.go_to("maintenance", _("No file was upgraded."))


@console_view(Target.STORE, "settings", Permission.MANAGE)
def mode(page: StoreContext) -> HttpResponse:
    form, wanted = page.form(PlanForm), page.parameter("mode", ChoiceField("", {m: m for m in Mode}, required=True))
    plan, applied = preview_or_apply(page, form, SwitchMode(page.store, wanted))
    if applied:
        return page.go_to("maintenance", _("The store is in {mode} mode.").format(mode=name_of(wanted, "mode")))
    return page.render("admin/mode.html", form=form, plan=plan)


@console_view(Target.STORE, "settings", Permission.MANAGE)
def verify_page(page: StoreContext) -> HttpResponse:
    deep = page.parameter("deep", CheckboxField())
    report = verify(page.store, by=page.caller, deep=deep, repair=page.posted)
    return page.render("admin/verify.html", report=report, deep=deep, repairing=page.posted)


@console_view(Target.STORE, "settings", Permission.MANAGE)
def directory(page: StoreContext) -> HttpResponse:
    form, loss_form, fault = page.form(PlanForm), page.form(PlanForm, "confirm_loss"), root_fault(page.store)
    if fault or loss_form.is_bound:
        plan, applied = preview_or_apply(page, loss_form, ConfirmLoss(page.store))
        if applied:
            done = _("Recorded {files} as deleted.").format(files=files_phrase(len(plan.paths)))
            return page.go_to_batch(done, plan.head)
    plan, applied = preview_or_apply(page, form, RewriteDirectory(page.store))
    count, paths = len(plan.paths), page.paginate(plan.paths)
    if applied:
        return page.go_to("overview", _("Wrote {files} again.").format(files=files_phrase(count)))
    return page.render("admin/directory.html", form=form, loss_form=loss_form, fault=fault, count=count, paths=paths)


@console_view(Target.STORE, "settings", Permission.MANAGE)
def prune(page: StoreContext) -> HttpResponse:
    form, confirm, plan = page.form(RetentionForm), page.form(ConfirmByNameForm), None
    if form.is_valid() and (retention := Retention(**form.cleaned_data)) != Retention():
        plan, applied = preview_or_apply(page, confirm, Prune(page.store, retention))
        if applied:
            notice = _("Old versions pruned: {count:,}.").format(count=plan.count)
            if plan.evidence:
                notice += " " + _("Prompts and tool calls erased: {count:,}.").format(count=plan.evidence)
            return page.go_to("maintenance", notice)
    files = most_pruned(plan, PAGE_SIZE) if plan else []
    left_out = len(plan.revisions) - len(files) if plan else 0
    return page.render("admin/prune.html", form=form, confirm=confirm, plan=plan, files=files, files_left_out=left_out)
