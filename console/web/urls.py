from django.urls import include, path

from console.web import accounts, changes, deleting, diffs, files, memories, overview, restoring, search

store_patterns = [
    path("", overview.overview, name="overview"),
    path("health", overview.health, name="health"),
    path("upgrade", overview.upgrade, name="upgrade"),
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
]

urlpatterns = [
    path("", overview.stores, name="stores"),
    path("login", accounts.log_in, name="login"),
    path("logout", accounts.log_out, name="logout"),
    path("setup/<str:secret>", accounts.setup, name="setup"),
    path("stores/<str:store>/", include(store_patterns)),
]
