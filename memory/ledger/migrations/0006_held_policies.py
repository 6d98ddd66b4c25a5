from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0005_branches_provenance_and_schemas"),
    ]

    operations = [
        migrations.AddField(
            model_name="enactment",
            name="held",
            field=models.JSONField(
                default=dict, help_text="In a canary: by kind, the earlier retrieval policy that it keeps"
            ),
        ),
    ]
