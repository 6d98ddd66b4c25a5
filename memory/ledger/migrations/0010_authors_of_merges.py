import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

# Merges that are already stored get the authors that a new one would.
CREDIT_MERGES = """
    UPDATE ledger_batch batch SET
        author = proposal.author,
        author_kind = split_part(proposal.author_reference, ':', 1),
        approved_by = coalesce((
            SELECT string_agg(author, ', ' ORDER BY first) FROM (
                SELECT author, min(id) AS first FROM merging_remark
                WHERE proposal_id = proposal.id AND kind = 'approval' AND digest = proposal.merged_result
                GROUP BY author
            ) approvers
        ), '')
    FROM merging_proposal proposal
    WHERE batch.action = 'memory.merge' AND proposal.state = 'merged'
        AND (batch.line_id, batch.data_version) = (proposal.line_id, proposal.data_version);

    UPDATE ledger_batch batch SET author = writer.name, author_kind = writer.kind
    FROM (
        SELECT proposal.line_id, proposal.data_version,
            min(coalesce(nullif(written.author, ''), written.actor)) AS name,
            min(coalesce(nullif(written.author_kind, ''), written.actor_kind)) AS kind
        FROM merging_proposal proposal
        JOIN ledger_batch written ON written.line_id = proposal.source_id
            AND written.action NOT IN ('memory.sync', 'memory.redact')
            AND written.data_version < proposal.data_version
            AND written.data_version > coalesce((
                SELECT max(data_version) FROM merging_proposal
                WHERE source_id = proposal.source_id AND state = 'merged' AND data_version < proposal.data_version
            ), 0)
        WHERE proposal.cause = 'branch' AND proposal.state = 'merged'
        GROUP BY proposal.id
        HAVING count(DISTINCT coalesce(nullif(written.author, ''), written.actor)) = 1
    ) writer
    WHERE batch.action = 'memory.merge' AND (batch.line_id, batch.data_version) = (writer.line_id, writer.data_version);

    WITH RECURSIVE last_part AS (
        SELECT revision_id, max(source_id) AS part_id FROM ledger_derivation WHERE kind = 'carried' GROUP BY revision_id
    ), traced AS (
        SELECT revision_id, part_id FROM last_part
        UNION ALL
        SELECT traced.revision_id, earlier.part_id FROM traced JOIN last_part earlier ON earlier.revision_id = traced.part_id
    )
    UPDATE ledger_revision revision SET
        author = coalesce(nullif(batch.author, ''), batch.actor),
        author_kind = coalesce(nullif(batch.author_kind, ''), batch.actor_kind)
    FROM (SELECT revision_id, min(part_id) AS part_id FROM traced GROUP BY revision_id) first
    JOIN ledger_revision part ON part.id = first.part_id
    JOIN ledger_batch batch ON batch.id = part.batch_id
    WHERE revision.id = first.revision_id;
"""
# A field that stood unchanged in a file was taken for the claim of every edit.
DROP_REPEATED_CLAIMS = """
    UPDATE ledger_revision SET claimed_source = '' WHERE id IN (
        SELECT id FROM (
            SELECT id, claimed_source,
                lag(claimed_source) OVER (PARTITION BY line_id, memory_id ORDER BY data_version) AS earlier
            FROM ledger_revision WHERE claimed_source <> ''
        ) claims WHERE claimed_source = earlier
    )
"""


class Migration(migrations.Migration):
    dependencies = [
        ("merging", "0001_initial"),
        ("ledger", "0009_idempotency_lifetime"),
    ]

    operations = [
        migrations.AddField(
            model_name="batch",
            name="approved_by",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="batch",
            name="author",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="batch",
            name="author_kind",
            field=models.CharField(db_default="", default="", max_length=16),
        ),
        migrations.AddField(
            model_name="revision",
            name="author",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="revision",
            name="author_kind",
            field=models.CharField(db_default="", default="", max_length=16),
        ),
        migrations.CreateModel(
            name="LineAuthor",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("kind", models.CharField(max_length=16)),
                ("approved_by", models.TextField()),
                (
                    "lines",
                    django.contrib.postgres.fields.ArrayField(base_field=models.IntegerField(), size=None),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="line_authors", to="ledger.revision"
                    ),
                ),
            ],
        ),
        migrations.RunSQL([CREDIT_MERGES, DROP_REPEATED_CLAIMS], migrations.RunSQL.noop),
    ]
