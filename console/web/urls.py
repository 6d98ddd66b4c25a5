from django.urls import include, path

from console.web.admin import accounts, audit, forgetting, maintenance, personal_tokens, stores, tokens, users, webhooks
from console.web.common import viewer
from console.web.history import changes, diffs, digests, inbox, phrases, provenance, restore, rollback, tags, travel
from console.web.memories import editing, files, home, machines, memory, overview, search
from console.web.releases import candidate, publish, releases
from console.web.review import branches, proposal, reviews, tasks

# These pages exist both for the whole server and for each store.
shared_patterns = [
    path("audit", audit.log, name="audit"),
    path("audit/export", audit.export, name="export_audit"),
    path("audit/chain", audit.chain, name="chain"),
    path("tokens", tokens.tokens, name="tokens"),
]

store_patterns = [
    path("", overview.overview, name="overview"),
    path("health", overview.health, name="health"),
    path("services", overview.services, name="services"),
    path("inbox", inbox.inbox, name="inbox"),
    path("inbox/dismiss", inbox.dismiss, name="dismiss"),
    path("alerts", inbox.inbox, name="alerts"),
    path("alerts/<int:alert_id>/dismiss", inbox.dismiss, name="dismiss"),
    path("travel", travel.travel, name="travel"),
    path("travel/stop", travel.stop, name="stop"),
    path("files", files.files, name="files"),
    path("tree", files.tree, name="tree"),
    path("jump", files.jump, name="jump"),
    path("export", files.export, name="export"),
    path("memory", memory.content, name="memory"),
    path("raw", memory.raw, name="raw"),
    path("history", memory.history, name="history"),
    path("blame", memory.blame_page, name="blame"),
    path("diff", diffs.diff, name="diff"),
    path("diff/revisions", diffs.deferred_diff, name="deferred_diff"),
    path("edit", editing.edit, name="edit"),
    path("rename", editing.rename, name="rename"),
    path("delete", editing.delete, name="delete"),
    path("restore", restore.restore, name="restore"),
    path("changes", changes.changes, name="changes"),
    path("changes/<int:version>", changes.batch, name="batch"),
    path("changes/<int:version>/revert", restore.revert, name="revert"),
    path("digest", digests.digest, name="digest"),
    path("compare", changes.compare, name="compare"),
    path("phrase", phrases.phrase, name="phrase"),
    path("tags", tags.tags, name="tags"),
    path("search", search.search_page, name="search"),
    path("tasks", tasks.tasks, name="tasks"),
    path("tasks/export", tasks.export, name="export_tasks"),
    path("tasks/<int:task_id>", tasks.task, name="task"),
    path("tasks/<int:task_id>/steps/<int:step_id>", tasks.step, name="step"),
    path("machines", machines.machines, name="machines"),
    path("attribution", tasks.attribution, name="attribution"),
    path("reviews", reviews.reviews, name="reviews"),
    path("reviews/<int:proposal_id>", proposal.proposal, name="proposal"),
    path("reviews/<int:proposal_id>/search", reviews.trial, name="trial"),
    path("branches", branches.branches, name="branches"),
    path("branch", branches.branch, name="branch"),
    path("releases", releases.releases, name="releases"),
    path("releases/<int:candidate_id>", candidate.candidate, name="candidate"),
    path("releases/<int:candidate_id>/publish", publish.publish, name="publish"),
    path("releases/<int:candidate_id>/rollback", publish.roll_back, name="release_rollback"),
    path("runs/<int:run_id>/package", candidate.package, name="run_package"),
    path("trace", releases.trace, name="trace"),
    path("provenance", provenance.provenance, name="provenance"),
    path("writings", provenance.search_changes, name="writings"),
    path("rollback", rollback.rollback, name="rollback"),
    path("forget", forgetting.forget, name="forget"),
    path("report", phrases.report, name="report"),
    path("report/export", phrases.export_report, name="export_report"),
    path("settings", stores.store_settings, name="settings"),
    path("roles", users.roles, name="roles"),
    path("webhooks", webhooks.webhooks, name="webhooks"),
    path("maintenance", maintenance.maintenance, name="maintenance"),
    path("upgrade", maintenance.upgrade, name="upgrade"),
    path("mode", maintenance.mode, name="mode"),
    path("verify", maintenance.verify_page, name="verify"),
    path("directory", maintenance.directory, name="directory"),
    path("history-vectors", search.history_vectors, name="history_vectors"),
    path("prune", maintenance.prune, name="prune"),
    *shared_patterns,
]

server_patterns = [
    path("users", users.all_users, name="users"),
    path("add-store", stores.add, name="add_store"),
    *shared_patterns,
]

urlpatterns = [
    path("", home.start, name="stores"),
    path("login", accounts.log_in, name="login"),
    path("logout", accounts.log_out, name="logout"),
    path("setup/<str:secret>", accounts.setup, name="setup"),
    path("account", accounts.account, name="account"),
    path("account/tokens", personal_tokens.own_tokens, name="personal_tokens"),
    path("device", personal_tokens.device, name="device"),
    path("preferences", viewer.preferences, name="preferences"),
    path("stores", home.home, name="all_stores"),
    path("digest", digests.all_digests, name="all_digests"),
    path("search", home.search_all, name="search_all"),
    path("server/", include(server_patterns)),
    path("stores/<str:store>/", include(store_patterns)),
]
