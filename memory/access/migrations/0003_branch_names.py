"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations

from memory.db.migration_operations import RemoveHelpTexts, RenameFieldKeepingColumn


class Migration(migrations.Migration):
    dependencies = [("access", "0002_token_branch")]

    renames = [
        RenameFieldKeepingColumn("token", "line_id", "branch_id"),
    ]
    operations = [migrations.SeparateDatabaseAndState(state_operations=renames), RemoveHelpTexts()]
