"""Let a store have a keyword index for each version of the tokenizer. The rows that exist are those of version 1."""

from typing import Any

import django.db.models.deletion
from django.db import migrations, models

from memory.text import versions

_OPEN = 2**63 - 1


def _primary_key(*fields: str) -> models.CompositePrimaryKey:
    return models.CompositePrimaryKey(*fields, serialize=False)


def _replace_primary_key(table: str, before: str, after: str) -> migrations.RunSQL:
    statement = f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey, ADD PRIMARY KEY ({{}})"
    return migrations.RunSQL(statement.format(after), statement.format(before))


def keep_the_old_indexes_serving(apps: Any, schema_editor: Any) -> None:
    former = apps.get_model("search", "FormerTokenizer")
    stores = apps.get_model("ledger", "Store").objects.filter(scratch=False).values_list("id", flat=True)
    former.objects.bulk_create(former(store_id=store_id, tokenizer=1) for store_id in stores)


class Migration(migrations.Migration):
    dependencies = [("ledger", "0016_judge_pairs_with_model"), ("search", "0004_branch_names")]

    operations = [
        *(
            migrations.AddField(model, "tokenizer", models.SmallIntegerField(default=1), preserve_default=False)
            for model in ("occurrence", "postingblock", "totals", "indexcursor")
        ),
        migrations.AddField("occurrence", "is_label", models.BooleanField(default=False)),
        migrations.RemoveConstraint("totals", "one_total_a_version"),
        migrations.AddConstraint(
            "totals",
            models.UniqueConstraint(fields=("branch", "tokenizer", "data_version"), name="one_total_a_version"),
        ),
        # Django can't change a composite primary key.
        migrations.SeparateDatabaseAndState(
            database_operations=[
                _replace_primary_key("search_occurrence", "line_id, number", "line_id, number, tokenizer"),
                _replace_primary_key("search_postingblock", "line_id, term, seal", "line_id, term, tokenizer, seal"),
                _replace_primary_key("search_indexcursor", "line_id", "line_id, tokenizer"),
            ],
            state_operations=[
                migrations.AlterField("occurrence", "pk", _primary_key("branch_id", "number", "tokenizer")),
                migrations.AlterField("postingblock", "pk", _primary_key("branch_id", "term", "tokenizer", "block_id")),
                migrations.AlterField(
                    "indexcursor",
                    "branch",
                    models.ForeignKey(
                        "ledger.branch", django.db.models.deletion.CASCADE, db_column="line_id", db_index=False
                    ),
                ),
                migrations.AddField("indexcursor", "pk", _primary_key("branch_id", "tokenizer")),
            ],
        ),
        migrations.AddField("exactanswer", "tokenizer", models.SmallIntegerField(default=0), preserve_default=False),
        migrations.AddField(
            "exactanswer", "asked_at", models.BigIntegerField(default=versions.now), preserve_default=False
        ),
        migrations.CreateModel(
            "DroppedAnswers",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("store", models.ForeignKey("ledger.store", django.db.models.deletion.CASCADE)),
                (
                    "model",
                    models.ForeignKey("search.embeddingmodel", django.db.models.deletion.CASCADE, db_index=False),
                ),
                ("tokenizer", models.SmallIntegerField()),
                ("last_version", models.BigIntegerField()),
            ],
            {
                "constraints": [
                    models.UniqueConstraint(fields=("store", "model", "tokenizer"), name="one_record_of_drops")
                ]
            },
        ),
        migrations.CreateModel(
            "FormerTokenizer",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("store", models.ForeignKey("ledger.store", django.db.models.deletion.CASCADE)),
                ("tokenizer", models.SmallIntegerField()),
                ("served_until", models.BigIntegerField(default=_OPEN)),
            ],
        ),
        migrations.RunPython(keep_the_old_indexes_serving, migrations.RunPython.noop),
    ]
