"""Rename models and fields in Python only. The tables and their columns keep their names."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("tasks", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField(model_name="task", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="task", old_name="scope", new_name="prefix"),
                migrations.AlterField(model_name="task", name="prefix", field=models.TextField(db_column="scope")),
                migrations.RemoveIndex(model_name="task", name="task_running"),
                migrations.AlterField(
                    model_name="rollout",
                    name="checked_heads",
                    field=models.TextField(default="", help_text="The heads of main and the branch at the last check"),
                ),
                migrations.AlterField(
                    model_name="task",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id",
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="task",
                    name="rollout",
                    field=models.ForeignKey(
                        help_text="The one that chose its branch",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="tasks.rollout",
                    ),
                ),
                migrations.AddIndex(
                    model_name="task",
                    index=models.Index(
                        condition=models.Q(("outcome", "")), fields=["branch", "data_version"], name="task_running"
                    ),
                ),
            ]
        )
    ]
