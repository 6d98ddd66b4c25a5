import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import pgvector.django
import pgvector.django.vector
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
    ]

    operations = [
        pgvector.django.VectorExtension(),
        migrations.CreateModel(
            name="Passage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("text", models.TextField()),
                ("terms", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "counts",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(), help_text="How often each of the terms occurs", size=None
                    ),
                ),
                ("length", models.IntegerField()),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IndexCursor",
            fields=[
                (
                    "line",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to="ledger.line"
                    ),
                ),
                ("data_version", models.BigIntegerField(default=-1)),
                ("revision_id", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Occurrence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("valid_from", models.BigIntegerField()),
                ("valid_until", models.BigIntegerField(default=9223372036854775807)),
                (
                    "line",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.line"),
                ),
                ("memory", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.memory")),
                ("passage", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="search.passage")),
            ],
        ),
        migrations.CreateModel(
            name="Totals",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data_version", models.BigIntegerField()),
                ("passages", models.BigIntegerField()),
                ("terms", models.BigIntegerField()),
                (
                    "line",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.line"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Embedding",
            fields=[
                (
                    "passage",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="search.passage",
                    ),
                ),
                ("model", models.TextField(default="")),
                ("vector", pgvector.django.vector.VectorField(null=True)),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
            ],
        ),
        migrations.AddIndex(
            model_name="passage",
            index=django.contrib.postgres.indexes.GinIndex(fields=["terms"], name="passage_by_term"),
        ),
        migrations.AddConstraint(
            model_name="passage",
            constraint=models.UniqueConstraint(fields=("store", "digest"), name="one_passage_a_text"),
        ),
        migrations.AddConstraint(
            model_name="totals",
            constraint=models.UniqueConstraint(fields=("line", "data_version"), name="one_total_a_version"),
        ),
        migrations.AddIndex(
            model_name="embedding",
            index=models.Index(
                condition=models.Q(("vector", None)), fields=["store", "passage"], name="embedding_waiting"
            ),
        ),
    ]
