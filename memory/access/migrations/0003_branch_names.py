"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("access", "0002_token_branch")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField(model_name="token", old_name="line_id", new_name="branch_id"),
                migrations.AlterField(
                    model_name="token",
                    name="branch_id",
                    field=models.BigIntegerField(
                        db_column="line_id", help_text="The one branch that it reaches", null=True
                    ),
                ),
            ]
        )
    ]
