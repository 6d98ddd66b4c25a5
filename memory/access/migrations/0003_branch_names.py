"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models

from memory.db.renaming import RenameFieldKeepingColumn


class Migration(migrations.Migration):
    dependencies = [("access", "0002_token_branch")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                RenameFieldKeepingColumn("token", "line_id", "branch_id"),
                migrations.AlterField(
                    "token",
                    "branch_id",
                    models.BigIntegerField(db_column="line_id", help_text="The one branch that it reaches", null=True),
                ),
            ]
        )
    ]
