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
            name="Candidate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("source", models.TextField(help_text="YAML, with its schema and its transform in it")),
                ("own_traces", models.JSONField(default=list, help_text="Evidence that its author brought")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("proposed", "Proposed"),
                            ("replaying", "Replaying"),
                            ("review_required", "Review Required"),
                            ("published", "Published"),
                            ("rejected", "Rejected"),
                        ],
                        default="proposed",
                        max_length=16,
                    ),
                ),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("", "None"),
                            ("approved", "Approved"),
                            ("shadow", "Shadow"),
                            ("canary", "Canary"),
                            ("paused", "Paused"),
                            ("ready", "The canary's last window was clean"),
                            ("full", "Full"),
                            ("rolled_back", "Rolled Back"),
                        ],
                        default="",
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(default="", help_text="For the last decision")),
                ("author", models.TextField()),
                ("author_reference", models.CharField(max_length=32)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("approver", models.TextField(default="")),
                (
                    "approved_policy",
                    models.TextField(default="", help_text="YAML. It steers the shadow and the canary."),
                ),
                ("followed_version", models.BigIntegerField(default=0, help_text="The copy is migrated up to here")),
                ("followed_trace", models.BigIntegerField(default=0)),
                (
                    "windows",
                    models.JSONField(
                        default=list, help_text="The canary's: each with its share, start and last task before"
                    ),
                ),
                (
                    "watched_read",
                    models.BigIntegerField(default=0, help_text="The last consumption that the canary has looked at"),
                ),
                ("mapping", models.JSONField(default=dict, help_text="From each new record's path to the old one's")),
                ("published_version", models.BigIntegerField(null=True)),
                ("rolled_back_version", models.BigIntegerField(null=True)),
                ("parent", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.schemaversion")),
                (
                    "proposal",
                    models.ForeignKey(
                        help_text="Of its copy, a sealed branch",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="merging.proposal",
                    ),
                ),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
            ],
        ),
        migrations.CreateModel(
            name="ReleaseFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("cases", "Held-out cases"),
                            ("validation", "The generator's cases"),
                            ("policy", "Policy"),
                        ],
                        max_length=16,
                    ),
                ),
                ("source", models.TextField()),
                ("label", models.TextField(help_text="A policy's version, or the number of cases")),
                ("actor", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("done", "Done"), ("failed", "Failed")],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("last_trace", models.BigIntegerField(help_text="With the next two, its frozen inputs")),
                ("done", models.IntegerField(default=0)),
                ("total", models.IntegerField(default=0)),
                (
                    "result",
                    models.JSONField(help_text="A replay's report, or the candidates that a search found", null=True),
                ),
                ("error", models.TextField(default="")),
                ("actor", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "candidate",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="releases.candidate",
                    ),
                ),
                (
                    "cases",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="releases.releasefile"
                    ),
                ),
                (
                    "policy",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="releases.releasefile",
                    ),
                ),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
            ],
        ),
        migrations.CreateModel(
            name="RunNote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("value", models.JSONField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="releases.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ShadowRead",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("query", models.TextField()),
                ("situation", models.JSONField()),
                ("prefix", models.TextField()),
                ("stable", models.JSONField(default=list, help_text="Paths, best first")),
                (
                    "shadow",
                    models.JSONField(default=list, help_text="The same, with migrated records under their old paths"),
                ),
                ("differs", models.BooleanField(help_text="Null until it is compared", null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "candidate",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shadow_reads",
                        to="releases.candidate",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StoredTrace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("body", models.JSONField()),
                (
                    "written",
                    models.BooleanField(help_text="The published schema's rules have made it into live records"),
                ),
                ("task_id", models.BigIntegerField(null=True)),
                ("actor", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="candidate",
            constraint=models.UniqueConstraint(
                condition=models.Q(("stage__in", ("shadow", "canary", "paused", "ready"))),
                fields=("store",),
                name="one_under_way",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("state", "waiting")), fields=["id"], name="run_waiting"),
        ),
        migrations.AddConstraint(
            model_name="storedtrace",
            constraint=models.UniqueConstraint(fields=("store", "name"), name="one_trace_a_name"),
        ),
    ]
