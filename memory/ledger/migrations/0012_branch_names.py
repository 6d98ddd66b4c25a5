"""Rename models and fields in Python only. The tables and their columns keep their names."""

from django.db import migrations, models

from memory.db.renaming import RenameFieldKeepingColumn


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0011_kept_texts_and_line_counts"),
        ("merging", "0001_initial"),
        ("search", "0003_term_logs"),
        ("tasks", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Line", "Branch"),
                migrations.RenameModel("Enactment", "SchemaActivation"),
                RenameFieldKeepingColumn("branch", "sealed", "managed"),
                RenameFieldKeepingColumn("batch", "line", "branch"),
                RenameFieldKeepingColumn("revision", "line", "branch"),
                RenameFieldKeepingColumn("schemaactivation", "line", "branch"),
                migrations.AlterField(
                    "branch",
                    "managed",
                    models.BooleanField(
                        db_column="sealed",
                        default=False,
                        help_text="A release candidate's copy, which only Pastview writes",
                    ),
                ),
                migrations.AlterField(
                    "branch",
                    "store",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="branches", to="ledger.store"),
                ),
                migrations.AlterField(
                    "branch",
                    "synced_version",
                    models.BigIntegerField(default=0, help_text="It is synced with main up to this version"),
                ),
                migrations.AlterField(
                    "derivation",
                    "kind",
                    models.CharField(
                        choices=[
                            ("declared", "Declared"),
                            ("redacted", "It is the source, with a phrase forgotten"),
                            ("carried", "A merge or a sync brought the source's edit over from another branch"),
                        ],
                        max_length=16,
                    ),
                ),
                migrations.AlterField(
                    "revision",
                    "author",
                    models.TextField(db_default="", default="", help_text="If it was carried over from another branch"),
                ),
                migrations.AlterField(
                    "store",
                    "clock",
                    models.BigIntegerField(default=0, help_text="The last version given out, on main or a branch"),
                ),
                migrations.AlterField(
                    "store",
                    "has_schema",
                    models.BooleanField(default=False, help_text="On main or a branch, at some version"),
                ),
                migrations.AlterModelTable("branch", "ledger_line"),
                migrations.AlterModelTable("schemaactivation", "ledger_enactment"),
            ]
        )
    ]
