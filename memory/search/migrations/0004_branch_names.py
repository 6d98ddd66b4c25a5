"""Rename models and fields in Python only. The tables and their columns keep their names."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("search", "0003_term_logs")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                # First, because RenameField changes a composite key in place, and so would damage the earlier states.
                migrations.AlterField(
                    "occurrence",
                    "pk",
                    models.CompositePrimaryKey(
                        "branch_id", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                migrations.AlterField(
                    "postingblock",
                    "pk",
                    models.CompositePrimaryKey(
                        "branch_id", "term", "block_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                migrations.RenameField(model_name="occurrence", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="postingblock", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="fieldkeys", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="totals", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="indexcursor", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="exactanswer", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="postingblock", old_name="seal", new_name="block_id"),
                migrations.RemoveConstraint(model_name="exactanswer", name="one_answer_a_question"),
                migrations.RemoveConstraint(model_name="totals", name="one_total_a_version"),
                migrations.AlterField(
                    model_name="exactanswer",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id",
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="fieldkeys",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id",
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="indexcursor",
                    name="branch",
                    field=models.OneToOneField(
                        db_column="line_id",
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="occurrence",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id",
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="occurrence",
                    name="number",
                    field=models.IntegerField(
                        help_text="Counts up from 0 on each branch, so that scores fit in an array"
                    ),
                ),
                migrations.AlterField(
                    model_name="postingblock",
                    name="block_id",
                    field=models.BigIntegerField(db_column="seal", help_text="0 for the block that still grows"),
                ),
                migrations.AlterField(
                    model_name="postingblock",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id",
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="totals",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id",
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.branch",
                    ),
                ),
                migrations.AddConstraint(
                    model_name="exactanswer",
                    constraint=models.UniqueConstraint(fields=("branch", "question"), name="one_answer_a_question"),
                ),
                migrations.AddConstraint(
                    model_name="totals",
                    constraint=models.UniqueConstraint(fields=("branch", "data_version"), name="one_total_a_version"),
                ),
            ]
        )
    ]
