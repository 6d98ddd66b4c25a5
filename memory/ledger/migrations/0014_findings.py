import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0013_kept_directories"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="alert",
            name="alert_open",
        ),
        migrations.AddField(
            model_name="alert",
            name="backfilled",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="alert",
            name="dismissed_by",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="alert",
            name="fingerprint",
            field=models.CharField(db_default="", default="", max_length=32),
        ),
        migrations.AddField(
            model_name="alert",
            name="line",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="line_hash",
            field=models.CharField(db_default="", default="", max_length=32),
        ),
        migrations.AddField(
            model_name="alert",
            name="memory",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.memory",
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="other_line",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="other_line_hash",
            field=models.CharField(db_default="", default="", max_length=32),
        ),
        migrations.AddField(
            model_name="alert",
            name="other_memory",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.memory",
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="other_seen_in",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.revision",
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="reason",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="alert",
            name="reference",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="rule",
            field=models.CharField(db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="alert",
            name="seen_in",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.revision",
            ),
        ),
        migrations.AddField(
            model_name="alert",
            name="span_end",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="span_start",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="written_in",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.revision",
            ),
        ),
        migrations.AlterField(
            model_name="alert",
            name="kind",
            field=models.CharField(max_length=32),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                condition=models.Q(("closed_at", None), ("memory", None)), fields=["store"], name="alert_open"
            ),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                condition=models.Q(("closed_at", None)), fields=["store", "kind", "id"], name="alert_open_by_kind"
            ),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                condition=models.Q(("fingerprint", ""), _negated=True), fields=["memory"], name="finding_by_memory"
            ),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                condition=models.Q(("fingerprint", ""), _negated=True),
                fields=["other_memory"],
                name="finding_by_other_memory",
            ),
        ),
    ]
