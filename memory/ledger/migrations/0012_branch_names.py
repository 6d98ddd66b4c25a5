"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models

from memory.db.migration_operations import RemoveHelpTexts, RenameFieldKeepingColumn


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0011_kept_texts_and_line_counts"),
        ("merging", "0001_initial"),
        ("search", "0003_term_logs"),
        ("tasks", "0001_initial"),
    ]

    renames = [
        migrations.RenameModel("Line", "Branch"),
        migrations.RenameModel("Enactment", "SchemaActivation"),
        RenameFieldKeepingColumn("branch", "sealed", "managed"),
        RenameFieldKeepingColumn("batch", "line", "branch"),
        RenameFieldKeepingColumn("revision", "line", "branch"),
        RenameFieldKeepingColumn("schemaactivation", "line", "branch"),
        RenameFieldKeepingColumn("schemaactivation", "held", "deferred"),
        migrations.AlterField("branch", "store", models.ForeignKey("ledger.store", models.CASCADE, "branches")),
        migrations.AlterField(
            "derivation",
            "kind",
            models.CharField(
                max_length=16, choices=[("declared", "Declared"), ("redacted", "Redacted"), ("carried", "Carried")]
            ),
        ),
        migrations.AlterModelTable("branch", "ledger_line"),
        migrations.AlterModelTable("schemaactivation", "ledger_enactment"),
    ]
    operations = [migrations.SeparateDatabaseAndState(state_operations=renames), RemoveHelpTexts()]
