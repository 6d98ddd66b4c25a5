import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0014_findings"),
        ("webhooks", "0002_disabled"),
    ]

    operations = [
        migrations.AddField(
            model_name="webhook",
            name="console_url",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="webhook",
            name="digest_due_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="webhook",
            name="digest_frequency",
            field=models.CharField(
                choices=[("daily", "Daily"), ("weekly", "Weekly")], db_default="weekly", default="weekly", max_length=16
            ),
        ),
        migrations.AddField(
            model_name="webhook",
            name="digest_hour",
            field=models.SmallIntegerField(db_default=8, default=8),
        ),
        migrations.AddField(
            model_name="webhook",
            name="digest_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="webhook",
            name="digest_weekday",
            field=models.SmallIntegerField(db_default=1, default=1),
        ),
        migrations.AddField(
            model_name="webhook",
            name="findings_after",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="webhook",
            name="findings_cursors",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="webhook",
            name="include_text",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="webhook",
            name="language",
            field=models.CharField(db_default="en", default="en", max_length=16),
        ),
        migrations.AddField(
            model_name="webhook",
            name="recipients",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(), db_default=[], default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="webhook",
            name="service_host",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="webhook",
            name="time_zone",
            field=models.CharField(db_default="UTC", default="UTC", max_length=64),
        ),
        migrations.AlterField(
            model_name="webhook",
            name="store",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="webhooks", to="ledger.store"
            ),
        ),
    ]
