"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models

from memory.db.renaming import RenameFieldKeepingColumn


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("merging", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Remark", "ReviewNote"),
                RenameFieldKeepingColumn("proposal", "line", "target"),
                migrations.AlterField(
                    "proposal",
                    "source",
                    models.ForeignKey(
                        help_text="If set, its changes come from that branch until it is decided",
                        null=True,
                        on_delete=models.CASCADE,
                        related_name="+",
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    "proposal",
                    "target",
                    models.ForeignKey(
                        db_column="line_id",
                        help_text="Where it is to be written",
                        on_delete=models.CASCADE,
                        related_name="+",
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    "reviewnote",
                    "proposal",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="notes", to="merging.proposal"),
                ),
                RenameFieldKeepingColumn("proposal", "scope", "author_prefix"),
                migrations.AlterField("proposal", "author_prefix", models.TextField(db_column="scope")),
                migrations.AlterModelTable("reviewnote", "merging_remark"),
            ]
        )
    ]
