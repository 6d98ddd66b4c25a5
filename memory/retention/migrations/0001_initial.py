import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0016_judge_pairs_with_model"),
    ]

    operations = [
        migrations.CreateModel(
            name="RetentionPolicy",
            fields=[
                (
                    "store",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="ledger.store",
                    ),
                ),
                ("history_days", models.IntegerField(null=True)),
                ("history_versions", models.IntegerField(null=True)),
                (
                    "history_thinning",
                    models.CharField(
                        choices=[("day", "day"), ("week", "week"), ("month", "month")], default="", max_length=8
                    ),
                ),
                ("task_days", models.IntegerField(null=True)),
                ("evidence_days", models.IntegerField(null=True)),
                ("saved_at", models.DateTimeField(null=True)),
                ("next_run_at", models.DateTimeField(null=True)),
                ("last_run_at", models.DateTimeField(null=True)),
                ("failing", models.BooleanField(default=False)),
            ],
        ),
    ]
