from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0016_judge_pairs_with_model"),
    ]

    operations = [
        migrations.AddField(
            model_name="store",
            name="archived_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="store",
            name="description",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="store",
            name="metadata",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="store",
            name="title",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="store",
            name="updated_at",
            field=models.DateTimeField(null=True),
        ),
    ]
