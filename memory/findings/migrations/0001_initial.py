import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0014_findings"),
    ]

    operations = [
        migrations.CreateModel(
            name="CheckCursor",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=32)),
                ("rules_version", models.IntegerField()),
                ("data_version", models.BigIntegerField(default=-1)),
                ("revision_id", models.BigIntegerField(default=0)),
                ("backfill_until", models.BigIntegerField()),
                ("erasures", models.BigIntegerField(default=0)),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Recheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "cursor",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rechecks",
                        to="findings.checkcursor",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.memory",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="checkcursor",
            constraint=models.UniqueConstraint(fields=("store", "name"), name="one_cursor_a_check"),
        ),
        migrations.AddConstraint(
            model_name="recheck",
            constraint=models.UniqueConstraint(fields=("cursor", "memory"), name="one_recheck_a_memory"),
        ),
    ]
