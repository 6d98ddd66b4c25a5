"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models

from memory.db.migration_operations import RemoveHelpTexts, RenameFieldKeepingColumn

CAUSES = [("stale", "Stale"), ("protected", "Protected"), ("branch", "Branch"), ("sync", "Sync")]
DECISIONS = [("undecided", "Undecided"), ("applied", "Applied"), ("merged", "Merged"), ("kept_head", "Kept Head")]


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names"), ("merging", "0001_initial")]

    renames = [
        migrations.RenameModel("Remark", "ReviewNote"),
        RenameFieldKeepingColumn("proposal", "line", "target"),
        RenameFieldKeepingColumn("proposal", "scope", "author_prefix"),
        migrations.AlterField("reviewnote", "proposal", models.ForeignKey("merging.proposal", models.CASCADE, "notes")),
        migrations.AlterField("proposal", "cause", models.CharField(max_length=16, choices=CAUSES)),
        migrations.AlterField("proposedchange", "decision", models.CharField(max_length=16, choices=DECISIONS)),
        migrations.AlterModelTable("reviewnote", "merging_remark"),
    ]
    operations = [migrations.SeparateDatabaseAndState(state_operations=renames), RemoveHelpTexts()]
