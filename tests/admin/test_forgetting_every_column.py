"""A new column that can hold words must be declared in its app's retention.py, or be named here with a reason."""

from django.apps import apps
from django.db import models

from memory.db.retention import all_columns

NOT_REDACTED = {
    "erased with the revision or the audit entry": """
        ledger_payload.reverse_diff ledger_payload.full_text ledger_carriedhistory.file ledger_recordentry.fields
        ledger_recordentry.names search_passage.text search_postingblock.term access_auditdetail.facts
        findings_indexedstatement.words
    """,
    "follows the files on disk": """
        ledger_trackedfile.path ledger_trackedfile.delay ledger_swap.path ledger_skippedfile.path
        ledger_skippedfile.detail
    """,
    "listed in the preview": """
        ledger_store.name ledger_store.root ledger_store.patterns ledger_store.excludes ledger_store.source_fields
        ledger_store.protected_paths ledger_store.protected_types ledger_store.encodings ledger_hold.prefix
        webhooks_webhook.url access_grant.read_prefixes access_grant.write_prefixes access_loginrequest.machine
        webhooks_webhook.service_host webhooks_webhook.recipients access_identity.issuer access_identity.subject
    """,
    "holds no user's words": """
        access_failedlogin.address ledger_store.root_identity ledger_store.lock_folder ledger_trackedfile.inode
        ledger_trackedfile.stamp ledger_swap.name merging_proposal.model releases_candidate.windows
        search_passage.digest search_postingblock.events search_embeddingmodel.name tasks_rollout.checked_heads
        webhooks_webhook.secret webhooks_webhook.topics jobs_jobstatus.name jobs_jobstatus.last_error
        access_loginrequest.address webhooks_webhook.console_url webhooks_webhook.findings_cursors
        forgetting_forgottentext.spans mcp_mcpsession.readings experiments_experiment.figures
    """,
}


def test_every_column_that_can_hold_words_is_accounted_for():
    columns = {
        f"{model._meta.db_table}.{field.name}"
        for model in apps.get_models()
        if model.__module__.startswith("memory.")
        for field in model._meta.fields
        if isinstance(getattr(field, "base_field", field), models.TextField | models.JSONField | models.BinaryField)
    }
    redacted = {f"{declared.model._meta.db_table}.{name}" for declared in all_columns() for name in declared.names}
    assert columns - redacted == set(" ".join(NOT_REDACTED.values()).split())
