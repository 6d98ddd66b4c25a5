"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models

from memory.db.renaming import RenameFieldKeepingColumn


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("tasks", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                RenameFieldKeepingColumn("task", "line", "branch"),
                RenameFieldKeepingColumn("task", "scope", "prefix"),
                migrations.AlterField(
                    "rollout",
                    "checked_heads",
                    models.TextField(default="", help_text="The heads of main and the branch at the last check"),
                ),
                migrations.AlterField(
                    "task",
                    "rollout",
                    models.ForeignKey(
                        help_text="The one that chose its branch",
                        null=True,
                        on_delete=models.SET_NULL,
                        to="tasks.rollout",
                    ),
                ),
            ]
        )
    ]
