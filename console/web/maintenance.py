"""What owners do to a whole store. Each screen previews on GET and acts on POST."""

from django.http import HttpResponse

from console.web.pages import PAGE_SIZE, StorePage, store_page
from console.web.tags import files_phrase
from memory.access.roles import Permission
from memory.errors import InvalidInput
from memory.ledger.lost_directory import confirm_loss, rewrite_directory
from memory.ledger.mirror.root import missing_paths, root_fault
from memory.ledger.models import Mode
from memory.ledger.modes import plan_switch, switch_mode
from memory.ledger.reach import history_reach
from memory.ledger.upgrade import legacy_files, legacy_paths, upgrade_legacy
from memory.ledger.verify.run import verify
from memory.ledger.views import head_of


@store_page("maintenance")
def maintenance(page: StorePage) -> HttpResponse:
    page.caller.require(Permission.MANAGE)
    return page.render("maintenance.html", legacy=legacy_files(page.store).count(), reach=history_reach(page.store))


@store_page("maintenance")
def upgrade(page: StorePage) -> HttpResponse:
    page.caller.require(Permission.MANAGE)
    if page.request.method != "POST":
        paths = legacy_paths(page.store)
        return page.render("upgrade.html", count=len(paths), paths=paths[:PAGE_SIZE])
    if upgraded := upgrade_legacy(page.store, by=page.caller):
        return page.done(f"Upgraded {files_phrase(len(upgraded))}.", head_of(page.store))
    return page.go_to("maintenance", "No file was upgraded.")


@store_page("maintenance")
def mode(page: StorePage) -> HttpResponse:
    page.caller.require(Permission.MANAGE)
    if page.text("mode") not in Mode.values:
        raise InvalidInput(f"mode must be {' or '.join(Mode.values)}.")
    plan = plan_switch(page.store, Mode(page.text("mode")), by=page.caller)
    if page.request.method != "POST":
        return page.render("mode.html", plan=plan)
    switch_mode(page.store, plan.mode, by=page.caller)
    return page.go_to("maintenance", f"The store is in {plan.mode} mode.")


@store_page("maintenance")
def verify_page(page: StorePage) -> HttpResponse:
    deep = page.text("deep") == "true"
    report = verify(page.store, by=page.caller, deep=deep, repair=page.request.method == "POST")
    return page.render("verify.html", report=report, deep=deep, repairing=page.request.method == "POST")


@store_page("maintenance")
def directory(page: StorePage) -> HttpResponse:
    page.caller.require(Permission.MANAGE)
    if page.request.method != "POST":
        paths = missing_paths(page.store)
        return page.render("directory.html", fault=root_fault(page.store), count=len(paths), paths=paths[:PAGE_SIZE])
    if page.request.POST.get("action") == "confirm_loss":
        lost = confirm_loss(page.store, by=page.caller)
        return page.done(f"Recorded {files_phrase(len(lost))} as deleted.", head_of(page.store))
    written = rewrite_directory(page.store, by=page.caller)
    return page.go_to("overview", f"Wrote {files_phrase(len(written))} again.")
