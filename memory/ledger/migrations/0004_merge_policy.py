import django.contrib.postgres.fields
from django.db import migrations, models

import memory.ledger.models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0003_tags"),
    ]

    operations = [
        migrations.AddField(
            model_name="idempotencyrecord",
            name="made",
            field=models.BigIntegerField(
                help_text="The id of the task or the proposal that the request made", null=True
            ),
        ),
        migrations.AddField(
            model_name="store",
            name="merge_policy",
            field=models.CharField(
                choices=[("auto", "Auto"), ("model", "Model"), ("review", "Review")], default="auto", max_length=16
            ),
        ),
        migrations.AddField(
            model_name="store",
            name="source_fields",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                default=memory.ledger.models.default_source_fields,
                help_text="Where a file names its source; the first counts",
                size=None,
            ),
        ),
    ]
