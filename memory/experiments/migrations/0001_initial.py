import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0017_store_details"),
        ("merging", "0004_suspicious_cause"),
        ("tasks", "0007_trials"),
    ]

    operations = [
        migrations.CreateModel(
            name="Experiment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("bisect", "Bisect"), ("ablation", "Ablation")], max_length=16)),
                ("command", models.TextField()),
                ("key", models.CharField(max_length=64)),
                ("actor", models.TextField()),
                ("actor_reference", models.CharField(max_length=32)),
                ("prefix", models.TextField()),
                (
                    "read_prefixes",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
                (
                    "write_prefixes",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
                ("data_version", models.BigIntegerField()),
                ("good_version", models.BigIntegerField(null=True)),
                ("noisy", models.BooleanField()),
                ("proposal_digest", models.CharField(default="", max_length=64)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("active_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "conclusion",
                    models.CharField(
                        choices=[
                            ("found", "Found"),
                            ("unconfirmed", "Unconfirmed"),
                            ("good_is_bad", "Good Is Bad"),
                            ("bad_is_good", "Bad Is Good"),
                            ("helps", "Helps"),
                            ("hurts", "Hurts"),
                            ("unclear", "Unclear"),
                            ("inconclusive", "Inconclusive"),
                            ("abandoned", "Abandoned"),
                        ],
                        default="",
                        max_length=16,
                    ),
                ),
                ("figures", models.JSONField(default=dict)),
                ("removal_version", models.BigIntegerField(null=True)),
                (
                    "proposal",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="merging.proposal"
                    ),
                ),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("change", models.CharField(choices=[("added", "Added"), ("removed", "Removed")], max_length=16)),
                ("number", models.IntegerField(null=True)),
                ("good_copies", models.IntegerField(default=0)),
                (
                    "changed_in",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.revision"
                    ),
                ),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="lines", to="experiments.experiment"
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.revision"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("ends", "Ends"),
                            ("versions", "Versions"),
                            ("lines", "Lines"),
                            ("confirming", "Confirming"),
                            ("with", "With"),
                            ("without", "Without"),
                        ],
                        max_length=16,
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("changes", models.IntegerField()),
                (
                    "verdict",
                    models.CharField(
                        choices=[("good", "Good"), ("bad", "Bad"), ("skipped", "Skipped")], default="", max_length=16
                    ),
                ),
                ("score", models.FloatField(null=True)),
                ("timed_out", models.BooleanField(default=False)),
                ("seconds", models.FloatField(null=True)),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="trials", to="experiments.experiment"
                    ),
                ),
                (
                    "task",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="trial", to="tasks.task"
                    ),
                ),
            ],
        ),
    ]
