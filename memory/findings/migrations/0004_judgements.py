import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("findings", "0003_keys"),
        ("ledger", "0016_judge_pairs_with_model"),
    ]

    operations = [
        migrations.CreateModel(
            name="JudgingCursor",
            fields=[
                (
                    "store",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="ledger.store",
                    ),
                ),
                ("statement_id", models.BigIntegerField(default=0)),
                ("day", models.DateField(null=True)),
                ("questions", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Judgement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=32)),
                ("hash", models.CharField(max_length=32)),
                ("other_hash", models.CharField(max_length=32)),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.memory",
                    ),
                ),
                (
                    "other_memory",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.memory",
                    ),
                ),
                (
                    "other_revision",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.revision",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.revision",
                    ),
                ),
                (
                    "store",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.store",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["store", "hash", "other_hash"], name="judgement_by_hashes")],
            },
        ),
    ]
