"""Rename models and fields in Python only. The tables and their columns keep their names."""

import django.db.models.deletion
from django.db import migrations, models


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
                migrations.RenameModel(old_name="Line", new_name="Branch"),
                migrations.RenameModel(old_name="Enactment", new_name="SchemaActivation"),
                migrations.RenameField(model_name="branch", old_name="sealed", new_name="managed"),
                migrations.RenameField(model_name="batch", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="revision", old_name="line", new_name="branch"),
                migrations.RenameField(model_name="schemaactivation", old_name="line", new_name="branch"),
                migrations.RemoveConstraint(model_name="batch", name="one_batch_a_version"),
                migrations.RemoveConstraint(model_name="revision", name="one_revision_a_batch"),
                migrations.RemoveConstraint(model_name="revision", name="one_head"),
                migrations.RemoveConstraint(model_name="revision", name="one_holder"),
                migrations.RemoveIndex(model_name="revision", name="revision_by_path"),
                migrations.RemoveIndex(model_name="revision", name="revision_by_version"),
                migrations.RemoveIndex(model_name="revision", name="revision_erased"),
                migrations.RemoveIndex(model_name="revision", name="revision_legacy"),
                migrations.RemoveIndex(model_name="revision", name="revision_problem"),
                migrations.AlterField(
                    model_name="batch",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id",
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="branch",
                    name="managed",
                    field=models.BooleanField(
                        db_column="sealed",
                        default=False,
                        help_text="A release candidate's copy, which only Pastview writes",
                    ),
                ),
                migrations.AlterField(
                    model_name="branch",
                    name="store",
                    field=models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="branches", to="ledger.store"
                    ),
                ),
                migrations.AlterField(
                    model_name="branch",
                    name="synced_version",
                    field=models.BigIntegerField(default=0, help_text="It is synced with main up to this version"),
                ),
                migrations.AlterField(
                    model_name="derivation",
                    name="kind",
                    field=models.CharField(
                        choices=[
                            ("declared", "Declared"),
                            ("redacted", "It is the source, with a phrase forgotten"),
                            ("carried", "A merge or a sync brought the source's edit over from another branch"),
                        ],
                        max_length=16,
                    ),
                ),
                migrations.AlterField(
                    model_name="revision",
                    name="author",
                    field=models.TextField(
                        db_default="", default="", help_text="If it was carried over from another branch"
                    ),
                ),
                migrations.AlterField(
                    model_name="revision",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id",
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.branch",
                    ),
                ),
                migrations.AlterField(
                    model_name="schemaactivation",
                    name="branch",
                    field=models.ForeignKey(
                        db_column="line_id", on_delete=django.db.models.deletion.CASCADE, to="ledger.branch"
                    ),
                ),
                migrations.AlterField(
                    model_name="store",
                    name="clock",
                    field=models.BigIntegerField(
                        default=0, help_text="The last version given out, on main or a branch"
                    ),
                ),
                migrations.AlterField(
                    model_name="store",
                    name="has_schema",
                    field=models.BooleanField(default=False, help_text="On main or a branch, at some version"),
                ),
                migrations.AddIndex(
                    model_name="revision",
                    index=models.Index(
                        fields=["branch", "path", "data_version", "path_until"], name="revision_by_path"
                    ),
                ),
                migrations.AddIndex(
                    model_name="revision",
                    index=models.Index(fields=["branch", "data_version", "id"], name="revision_by_version"),
                ),
                migrations.AddIndex(
                    model_name="revision",
                    index=models.Index(
                        condition=models.Q(("erasure", ""), _negated=True),
                        fields=["branch", "path_until"],
                        name="revision_erased",
                    ),
                ),
                migrations.AddIndex(
                    model_name="revision",
                    index=models.Index(condition=models.Q(("legacy", True)), fields=["branch"], name="revision_legacy"),
                ),
                migrations.AddIndex(
                    model_name="revision",
                    index=models.Index(
                        condition=models.Q(
                            ("path_until", 9223372036854775807), models.Q(("problem", ""), _negated=True)
                        ),
                        fields=["branch"],
                        name="revision_problem",
                    ),
                ),
                migrations.AddConstraint(
                    model_name="batch",
                    constraint=models.UniqueConstraint(fields=("branch", "data_version"), name="one_batch_a_version"),
                ),
                migrations.AddConstraint(
                    model_name="revision",
                    constraint=models.UniqueConstraint(
                        fields=("memory", "branch", "data_version"), name="one_revision_a_batch"
                    ),
                ),
                migrations.AddConstraint(
                    model_name="revision",
                    constraint=models.UniqueConstraint(
                        condition=models.Q(("valid_until", 9223372036854775807)),
                        fields=("memory", "branch"),
                        name="one_head",
                    ),
                ),
                migrations.AddConstraint(
                    model_name="revision",
                    constraint=models.UniqueConstraint(
                        condition=models.Q(("path_until", 9223372036854775807)),
                        fields=("branch", "path"),
                        name="one_holder",
                    ),
                ),
                migrations.AlterModelTable(name="branch", table="ledger_line"),
                migrations.AlterModelTable(name="schemaactivation", table="ledger_enactment"),
            ]
        )
    ]
