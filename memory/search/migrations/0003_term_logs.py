import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import pgvector.django.vector
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0002_history_vectors"),
        ("search", "0002_drop_word_arrays"),
    ]

    operations = [
        migrations.CreateModel(
            name="Passage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.BinaryField()),
                ("text", models.TextField()),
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
        ),
        migrations.CreateModel(
            name="EmbeddingModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                (
                    "probe",
                    pgvector.django.vector.VectorField(
                        help_text="Its vector for a fixed sentence, which tells apart two models of one name"
                    ),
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
                ("occurrences", models.IntegerField(default=0, help_text="The next one's number")),
                (
                    "erasures",
                    models.BigIntegerField(default=0, help_text="How many erased revisions the index was cleaned of"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ExactAnswer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "question",
                    models.CharField(help_text="A digest of the query, the filters and the version", max_length=64),
                ),
                (
                    "revisions",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        help_text="Best first, as far as anyone has paged",
                        size=None,
                    ),
                ),
                (
                    "line",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.line"),
                ),
                (
                    "model",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="search.embeddingmodel"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FieldKeys",
            fields=[
                (
                    "revision",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="ledger.revision",
                    ),
                ),
                ("keys", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                (
                    "line",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.line",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Occurrence",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "line_id", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "number",
                    models.IntegerField(help_text="Counts up from 0 on each line, so that scores fit in an array"),
                ),
                ("length", models.SmallIntegerField(help_text="In terms")),
                ("valid_from", models.BigIntegerField()),
                ("valid_until", models.BigIntegerField(default=9223372036854775807)),
                (
                    "line",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.line",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, to="ledger.memory"
                    ),
                ),
                (
                    "passage",
                    models.ForeignKey(
                        db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, to="search.passage"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PostingBlock",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "line_id", "term", "seal", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("term", models.TextField(db_collation="C")),
                ("seal", models.BigIntegerField(help_text="0 for the block that still grows")),
                ("since", models.BigIntegerField(help_text="None of its events is older")),
                ("events", models.BinaryField()),
                (
                    "line",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.line",
                    ),
                ),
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
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="search.passage",
                    ),
                ),
                ("model", models.IntegerField(db_default=0, help_text="The id of an EmbeddingModel")),
                ("vector", pgvector.django.vector.VectorField(null=True)),
                ("refused_by", models.IntegerField(db_default=0, help_text="The model that the failures are about")),
                ("failures", models.SmallIntegerField(db_default=0)),
                ("retry_at", models.BigIntegerField(db_default=0)),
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
        ),
        migrations.AddConstraint(
            model_name="passage",
            constraint=models.UniqueConstraint(fields=("store", "digest"), name="one_passage_a_text"),
        ),
        migrations.AddConstraint(
            model_name="exactanswer",
            constraint=models.UniqueConstraint(fields=("line", "question"), name="one_answer_a_question"),
        ),
        migrations.AddIndex(
            model_name="fieldkeys",
            index=django.contrib.postgres.indexes.GinIndex(fields=["keys"], name="revision_by_field"),
        ),
        migrations.AddConstraint(
            model_name="totals",
            constraint=models.UniqueConstraint(fields=("line", "data_version"), name="one_total_a_version"),
        ),
        migrations.AddIndex(
            model_name="embedding",
            index=models.Index(fields=["store", "model", "passage"], name="embedding_by_model"),
        ),
        migrations.AddIndex(
            model_name="embedding",
            index=models.Index(condition=models.Q(("failures__gt", 0)), fields=["store"], name="embedding_refused"),
        ),
    ]
