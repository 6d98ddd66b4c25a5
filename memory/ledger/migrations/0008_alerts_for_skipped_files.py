from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0007_encodings_and_block_limit")]

    operations = [
        migrations.AddField(
            model_name="skippedfile",
            name="alert",
            field=models.ForeignKey(
                null=True,
                on_delete=models.SET_NULL,
                related_name="skipped_files",
                to="ledger.alert",
            ),
        ),
        migrations.AlterField(
            model_name="alert",
            name="kind",
            field=models.CharField(
                choices=[
                    ("mass_delete", "Many memories were deleted"),
                    ("text_loss", "Most of a text was lost"),
                    ("overwritten", "A newer version was overwritten"),
                    ("edited_while_deleted", "A deleted memory was edited"),
                    ("returned_while_deleted", "The file of a deleted memory came back"),
                    ("protected_edit", "A protected file was changed on disk"),
                    ("root_missing", "The directory is missing"),
                ],
                max_length=32,
            ),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(condition=models.Q(("closed_at", None)), fields=["store"], name="alert_open"),
        ),
    ]
