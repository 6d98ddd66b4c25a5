from django.urls import include, path

from console.web import (
    accounts,
    alerts,
    changes,
    deleting,
    diffs,
    files,
    maintenance,
    memories,
    overview,
    pruning,
    restoring,
    search,
)

store_patterns = [
    path("", overview.overview, name="overview"),
    path("health", overview.health, name="health"),
    path("upgrade", maintenance.upgrade, name="upgrade"),
    path("files", files.files, name="files"),
    path("memory", memories.content, name="memory"),
    path("raw", memories.raw, name="raw"),
    path("history", memories.history, name="history"),
    path("diff", diffs.diff, name="diff"),
    path("changes", changes.changes, name="changes"),
    path("changes/<int:version>", changes.batch, name="batch"),
    path("search", search.search_page, name="search"),
    path("restore", restoring.restore, name="restore"),
    path("delete", deleting.delete, name="delete"),
    path("export", files.export, name="export"),
    path("alerts", alerts.alerts, name="alerts"),
    path("alerts/<int:alert_id>/dismiss", alerts.dismiss, name="dismiss"),
    path("maintenance", maintenance.maintenance, name="maintenance"),
    path("mode", maintenance.mode, name="mode"),
    path("verify", maintenance.verify_page, name="verify"),
    path("directory", maintenance.directory, name="directory"),
    path("history-vectors", search.history_vectors, name="history_vectors"),
    path("prune", pruning.prune, name="prune"),
]

urlpatterns = [
    path("", overview.stores, name="stores"),
    path("login", accounts.log_in, name="login"),
    path("logout", accounts.log_out, name="logout"),
    path("setup/<str:secret>", accounts.setup, name="setup"),
    path("stores/<str:store>/", include(store_patterns)),
]
