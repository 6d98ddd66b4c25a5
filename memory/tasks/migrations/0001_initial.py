import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0005_branches_provenance_and_schemas"),
        ("merging", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Rollout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("share", models.FloatField()),
                ("actor", models.TextField()),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("withdrawn", models.BooleanField(default=False)),
                (
                    "paused",
                    models.BooleanField(default=False, help_text="The approval has lapsed, so no task is routed"),
                ),
                ("halted", models.BooleanField(default=False, help_text="A release's canary was paused")),
                (
                    "checked_heads",
                    models.TextField(default="", help_text="The two lines' heads when that was last worked out"),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rollouts", to="merging.proposal"
                    ),
                ),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("group", models.TextField(default="")),
                ("external_id", models.TextField(default="")),
                (
                    "writes",
                    models.CharField(
                        choices=[("live", "Live"), ("private", "Private"), ("none", "None")], max_length=16
                    ),
                ),
                ("data_version", models.BigIntegerField(help_text="With the next three, its view")),
                ("include_legacy", models.BooleanField()),
                ("partial", models.BooleanField()),
                ("scope", models.TextField()),
                (
                    "record_scope",
                    models.JSONField(default=dict, help_text="With the next, its situation under a schema"),
                ),
                ("given", models.JSONField(default=dict)),
                (
                    "reads_recorded",
                    models.BooleanField(help_text="If not, nothing can be said of what it did not consume"),
                ),
                ("actor", models.TextField()),
                ("started_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "outcome",
                    models.CharField(
                        choices=[("success", "Success"), ("failure", "Failure")], default="", max_length=16
                    ),
                ),
                ("score", models.FloatField(null=True)),
                (
                    "labels",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
                (
                    "line",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.line"),
                ),
                (
                    "rollout",
                    models.ForeignKey(
                        help_text="That chose its line",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="tasks.rollout",
                    ),
                ),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TaskStep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("read", "Read"),
                            ("search", "Search"),
                            ("list", "List"),
                            ("history", "History"),
                            ("diff", "Diff"),
                            ("report", "Reads that it made elsewhere"),
                            ("write", "Write"),
                            ("merge", "Its private writes were sent to the main line"),
                        ],
                        max_length=16,
                    ),
                ),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "query",
                    models.TextField(
                        default="", help_text="What it asked for: a query, a path or a prefix. Or its message."
                    ),
                ),
                ("options", models.JSONField(default=dict)),
                (
                    "error",
                    models.CharField(default="", help_text="The code, if there was nothing to read", max_length=32),
                ),
                ("data_version", models.BigIntegerField(help_text="Of the batch that it made", null=True)),
                ("proposal_id", models.BigIntegerField(db_index=True, null=True)),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="tasks.task"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TaskWrite",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(db_collation="C")),
                ("op", models.CharField(max_length=8)),
                ("former_path", models.TextField(default="")),
                (
                    "text",
                    models.BinaryField(
                        help_text="Null where a rename left the path. A delete keeps the text.", null=True
                    ),
                ),
                ("origin", models.JSONField(default=dict)),
                (
                    "landed",
                    models.BooleanField(
                        default=True, help_text="If it was held or lost to the head, it is no later write's base"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="ledger.memory"),
                ),
                (
                    "step",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="written", to="tasks.taskstep"
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tasks.task"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Consumption",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rank", models.IntegerField()),
                ("score", models.FloatField(null=True)),
                ("path", models.TextField()),
                ("sha256", models.CharField(max_length=64)),
                (
                    "memory",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="ledger.memory"),
                ),
                (
                    "revision",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="ledger.revision"),
                ),
                ("task", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tasks.task")),
                (
                    "step",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="consumed", to="tasks.taskstep"
                    ),
                ),
                (
                    "own",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="tasks.taskwrite"),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="rollout",
            constraint=models.UniqueConstraint(
                condition=models.Q(("ended_at", None)), fields=("store",), name="one_rollout"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["store", "id"], name="task_by_store"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["store", "group", "id"], name="task_by_group"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["store", "external_id"], name="task_by_external_id"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("outcome", "")), fields=["line", "data_version"], name="task_running"
            ),
        ),
        migrations.AddIndex(
            model_name="taskstep",
            index=models.Index(
                condition=models.Q(("data_version", None), _negated=True),
                fields=["data_version"],
                name="step_by_version",
            ),
        ),
        migrations.AddIndex(
            model_name="taskwrite",
            index=models.Index(fields=["task", "path", "id"], name="own_text_by_path"),
        ),
    ]
