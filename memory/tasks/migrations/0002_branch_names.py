"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models

from memory.db.migration_operations import RemoveHelpTexts, RenameFieldKeepingColumn

KINDS = [
    ("read", "Read"),
    ("search", "Search"),
    ("list", "List"),
    ("history", "History"),
    ("diff", "Diff"),
    ("report", "Report"),
    ("write", "Write"),
    ("merge", "Merge"),
]


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("tasks", "0001_initial")]

    renames = [
        RenameFieldKeepingColumn("task", "line", "branch"),
        RenameFieldKeepingColumn("task", "scope", "prefix"),
        migrations.AlterField("taskstep", "kind", models.CharField(max_length=16, choices=KINDS)),
    ]
    operations = [migrations.SeparateDatabaseAndState(state_operations=renames), RemoveHelpTexts()]
