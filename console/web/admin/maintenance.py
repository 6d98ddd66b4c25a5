"""What owners do to a whole store. Each screen previews on GET and acts on POST."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext, chosen
from console.web.common.decorators import console_view
from console.web.common.labels import files_phrase, name_of
from memory.access.roles import Permission
from memory.core.errors import InvalidInput
from memory.db.pagination import page_of
from memory.history.extent import history_extent
from memory.ledger.models import Mode
from memory.ledger.read.views import head_of
from memory.ledger.worktree.root import missing_paths, root_fault
from memory.operations.base import execute, preview
from memory.stores.lost_directory import ConfirmLoss, RewriteDirectory
from memory.stores.modes import SwitchMode
from memory.stores.upgrade import UpgradeLegacy, legacy_files
from memory.stores.verify.run import verify


@console_view(Target.STORE, "settings", Permission.MANAGE)
def maintenance(page: StoreContext) -> HttpResponse:
    return page.render(
        "admin/maintenance.html", legacy=legacy_files(page.store).count(), reach=history_extent(page.store)
    )


@console_view(Target.STORE, "settings", Permission.MANAGE)
def upgrade(page: StoreContext) -> HttpResponse:
    if not page.posted:
        waiting = legacy_files(page.store).order_by("path").values_list("path", flat=True)
        paths = page_of(waiting.filter(path__gt=page.text("after"))[: PAGE_SIZE + 1], PAGE_SIZE, str)
        return page.render("admin/upgrade.html", count=waiting.count(), paths=paths.items, next=paths.next)
    if upgraded := execute(UpgradeLegacy(page.store), by=page.caller).paths:
        return page.done(_("Upgraded {files}.").format(files=files_phrase(len(upgraded))), head_of(page.store.main))
    return page.go_to("maintenance", _("No file was upgraded."))


@console_view(Target.STORE, "settings", Permission.MANAGE)
def mode(page: StoreContext) -> HttpResponse:
    wanted = chosen(page.request.GET, "mode", Mode)
    if wanted is None:
        raise InvalidInput("Choose a mode.")
    plan = preview(SwitchMode(page.store, wanted), by=page.caller)
    if not page.posted:
        return page.render("admin/mode.html", plan=plan)
    execute(SwitchMode(page.store, wanted), by=page.caller)
    return page.go_to("maintenance", _("The store is in {mode} mode.").format(mode=name_of(plan.mode, "mode")))


@console_view(Target.STORE, "settings", Permission.MANAGE)
def verify_page(page: StoreContext) -> HttpResponse:
    deep = page.text("deep") == "true"
    report = verify(page.store, by=page.caller, deep=deep, repair=page.posted)
    return page.render("admin/verify.html", report=report, deep=deep, repairing=page.posted)


@console_view(Target.STORE, "settings", Permission.MANAGE)
def directory(page: StoreContext) -> HttpResponse:
    if not page.posted:
        paths = missing_paths(page.store)
        return page.render(
            "admin/directory.html", fault=root_fault(page.store), count=len(paths), paths=paths[:PAGE_SIZE]
        )
    if page.request.POST.get("action") == "confirm_loss":
        lost = execute(ConfirmLoss(page.store), by=page.caller).paths
        return page.done(
            _("Recorded {files} as deleted.").format(files=files_phrase(len(lost))), head_of(page.store.main)
        )
    written = execute(RewriteDirectory(page.store), by=page.caller).paths
    return page.go_to("overview", _("Wrote {files} again.").format(files=files_phrase(len(written))))
