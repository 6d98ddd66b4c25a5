"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models

from memory.db.renaming import RenameFieldKeepingColumn


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("search", "0003_term_logs")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                RenameFieldKeepingColumn("occurrence", "line", "branch"),
                RenameFieldKeepingColumn("postingblock", "line", "branch"),
                RenameFieldKeepingColumn("fieldkeys", "line", "branch"),
                RenameFieldKeepingColumn("totals", "line", "branch"),
                RenameFieldKeepingColumn("indexcursor", "line", "branch"),
                RenameFieldKeepingColumn("exactanswer", "line", "branch"),
                RenameFieldKeepingColumn("postingblock", "seal", "block_id"),
                migrations.AlterField(
                    "occurrence",
                    "number",
                    models.IntegerField(help_text="Counts up from 0 on each branch, so that scores fit in an array"),
                ),
                migrations.AlterField(
                    "postingblock",
                    "block_id",
                    models.BigIntegerField(db_column="seal", help_text="0 for the block that still grows"),
                ),
            ]
        )
    ]
