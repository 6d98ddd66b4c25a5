"""Rename models and fields in Python only. The tables and their columns keep their names."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("merging", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel(old_name="Remark", new_name="ReviewNote"),
                migrations.RenameField(model_name="proposal", old_name="line", new_name="target"),
                migrations.RemoveConstraint(model_name="proposal", name="one_open_offer"),
                migrations.AlterField(
                    model_name="proposal",
                    name="source",
                    field=models.ForeignKey(
                        help_text="If set, its changes come from that branch until it is decided",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="proposal",
                    name="target",
                    field=models.ForeignKey(
                        db_column="line_id",
                        help_text="Where it is to be written",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="reviewnote",
                    name="proposal",
                    field=models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="merging.proposal"
                    ),
                ),
                migrations.AddConstraint(
                    model_name="proposal",
                    constraint=models.UniqueConstraint(
                        condition=models.Q(("state", "open")), fields=("source", "target"), name="one_open_offer"
                    ),
                ),
                migrations.RenameField(model_name="proposal", old_name="scope", new_name="author_prefix"),
                migrations.AlterField(
                    model_name="proposal", name="author_prefix", field=models.TextField(db_column="scope")
                ),
                migrations.AlterModelTable(name="reviewnote", table="merging_remark"),
            ]
        )
    ]
