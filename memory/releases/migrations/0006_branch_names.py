"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("releases", "0005_model_answers")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "candidate",
                    "proposal",
                    models.ForeignKey(
                        help_text="Of its preview branch", null=True, on_delete=models.SET_NULL, to="merging.proposal"
                    ),
                ),
            ]
        )
    ]
