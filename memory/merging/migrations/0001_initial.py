import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0005_branches_provenance_and_schemas"),
    ]

    operations = [
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("stale", "A write whose base was no longer the head"),
                            ("protected", "A write to a protected memory"),
                            ("branch", "A branch that is offered for merging"),
                            ("sync", "The main line's changes, which conflict with a branch's"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("merged", "Merged"), ("rejected", "Rejected")], max_length=16
                    ),
                ),
                ("held", models.BooleanField(help_text="It needed a person")),
                ("message", models.TextField()),
                ("author", models.TextField()),
                ("author_reference", models.CharField(max_length=32)),
                ("scope", models.TextField(help_text="The author's")),
                ("task_id", models.BigIntegerField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("model", models.TextField(default="", help_text="The language model, if one was asked")),
                ("decided_at", models.DateTimeField(null=True)),
                ("decider", models.TextField(default="", help_text="The person's name")),
                ("reason", models.TextField(default="")),
                ("data_version", models.BigIntegerField(help_text="Of the batch that came of it", null=True)),
                (
                    "merged_result",
                    models.CharField(default="", help_text="The hash of what a person merged", max_length=64),
                ),
                (
                    "line",
                    models.ForeignKey(
                        help_text="Where it is to be written",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ledger.line",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        help_text="If set, its changes are that line's until it is decided",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ledger.line",
                    ),
                ),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ProposedChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(db_collation="C")),
                ("to", models.TextField(db_collation="C", help_text="The same as path, unless it renames")),
                ("src_version", models.BigIntegerField()),
                ("base", models.BinaryField(help_text="Null if the writer saw no memory there", null=True)),
                ("text", models.BinaryField(help_text="Null deletes", null=True)),
                ("origin", models.JSONField(default=dict)),
                (
                    "erased",
                    models.BooleanField(
                        default=False, help_text="The two texts were dropped with the history around them"
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        choices=[
                            ("undecided", "Undecided"),
                            ("applied", "The candidate was written as it is"),
                            ("merged", "Merged"),
                            ("kept_head", "Kept Head"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "decided_by",
                    models.CharField(
                        choices=[
                            ("", "Nobody"),
                            ("lines", "The three-way merge"),
                            ("model", "Model"),
                            ("person", "Person"),
                        ],
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField()),
                (
                    "head",
                    models.ForeignKey(
                        help_text="What it was last weighed against",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.revision",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="ledger.memory"),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="changes", to="merging.proposal"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Remark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[("comment", "Comment"), ("approval", "Approval"), ("viewed", "Viewed")], max_length=16
                    ),
                ),
                ("path", models.TextField(default="")),
                ("line", models.IntegerField(help_text="In the candidate's text", null=True)),
                (
                    "digest",
                    models.CharField(
                        help_text="Of the candidate's text; for an approval, of the merged result", max_length=64
                    ),
                ),
                ("text", models.TextField(default="")),
                ("override", models.BooleanField(default=False, help_text="A sole owner approved their own")),
                ("author", models.TextField()),
                ("author_reference", models.CharField(max_length=32)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="remarks", to="merging.proposal"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["store", "state", "id"], name="proposal_by_state"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["store", "data_version"], name="proposal_by_version"),
        ),
        migrations.AddConstraint(
            model_name="proposal",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")), fields=("source", "line"), name="one_open_offer"
            ),
        ),
    ]
