"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations

from memory.db.migration_operations import RemoveHelpTexts, RenameFieldKeepingColumn


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("search", "0003_term_logs")]

    renames = [
        RenameFieldKeepingColumn("occurrence", "line", "branch"),
        RenameFieldKeepingColumn("postingblock", "line", "branch"),
        RenameFieldKeepingColumn("fieldkeys", "line", "branch"),
        RenameFieldKeepingColumn("totals", "line", "branch"),
        RenameFieldKeepingColumn("indexcursor", "line", "branch"),
        RenameFieldKeepingColumn("exactanswer", "line", "branch"),
        RenameFieldKeepingColumn("postingblock", "seal", "block_id"),
    ]
    operations = [migrations.SeparateDatabaseAndState(state_operations=renames), RemoveHelpTexts()]
