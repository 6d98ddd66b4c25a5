import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0005_branches_provenance_and_schemas"),
    ]

    operations = [
        migrations.CreateModel(
            name="ForgetReceipt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor", models.TextField()),
                ("reason", models.TextField()),
                ("by_phrase", models.BooleanField()),
                ("memories", models.IntegerField()),
                ("revisions", models.IntegerField()),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                (
                    "finished_at",
                    models.DateTimeField(help_text="Null if it was interrupted, and has to be run again", null=True),
                ),
                (
                    "files_left",
                    models.IntegerField(
                        default=0, help_text="Those that could not be rewritten, or are not Pastview's to change"
                    ),
                ),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
            ],
        ),
    ]
