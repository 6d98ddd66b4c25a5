import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0004_merge_policy"),
    ]

    operations = [
        migrations.CreateModel(
            name="Derivation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("declared", "Declared"),
                            ("redacted", "It is the source, with a phrase forgotten"),
                            ("carried", "A merge or a sync brought the source's edit over from another line"),
                        ],
                        max_length=16,
                    ),
                ),
                ("source_memory_id", models.BigIntegerField(help_text="With the next, the source again, for an index")),
                ("source_version", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Enactment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data_version", models.BigIntegerField()),
                (
                    "retired",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        help_text="Kinds that earlier schemas had, and this one lacks",
                        size=None,
                    ),
                ),
                (
                    "lineage",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), help_text="Earlier versions that were not rolled back", size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("prefix", models.TextField()),
                ("reason", models.TextField()),
                ("actor", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(db_collation="C", db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Provenance",
            fields=[
                (
                    "revision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="provenance",
                        serialize=False,
                        to="ledger.revision",
                    ),
                ),
                ("source", models.JSONField(default=dict, help_text="Any of conversation, message, url and tool")),
                ("confidence", models.FloatField(null=True)),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RecordEntry",
            fields=[
                (
                    "revision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="record",
                        serialize=False,
                        to="ledger.revision",
                    ),
                ),
                ("fields", models.JSONField(help_text="Those that every schema knows")),
                (
                    "names",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), help_text="Of all its fields that have a single value", size=None
                    ),
                ),
                (
                    "keys",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        help_text="For each of those, a hash of the name and the value",
                        size=None,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SchemaVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.TextField()),
                ("source", models.TextField(help_text="YAML")),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="line",
            name="one_line_a_name",
        ),
        migrations.AddField(
            model_name="line",
            name="created_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name="line",
            name="creator",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="line",
            name="creator_reference",
            field=models.CharField(default="", max_length=32),
        ),
        migrations.AddField(
            model_name="line",
            name="deleted_at",
            field=models.DateTimeField(help_text="Its rows stay, since the audit log and tasks name them", null=True),
        ),
        migrations.AddField(
            model_name="line",
            name="merged_version",
            field=models.BigIntegerField(help_text="Its head at its last merge, unless it was synced since", null=True),
        ),
        migrations.AddField(
            model_name="line",
            name="sealed",
            field=models.BooleanField(
                default=False, help_text="A release candidate's copy, which only Pastview writes"
            ),
        ),
        migrations.AddField(
            model_name="line",
            name="synced_version",
            field=models.BigIntegerField(default=0, help_text="It has taken in the main line up to here"),
        ),
        migrations.AddField(
            model_name="store",
            name="has_schema",
            field=models.BooleanField(default=False, help_text="On some line, at some version"),
        ),
        migrations.AddField(
            model_name="store",
            name="protected_paths",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(), default=list, help_text="As in .gitignore", size=None
            ),
        ),
        migrations.AddField(
            model_name="store",
            name="protected_types",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(), default=list, help_text="Values of memory_type", size=None
            ),
        ),
        migrations.AddField(
            model_name="store",
            name="scratch",
            field=models.BooleanField(
                default=False, help_text="For one replay. It has no directory, and no audit log."
            ),
        ),
        migrations.AlterField(
            model_name="alert",
            name="kind",
            field=models.CharField(
                choices=[
                    ("mass_delete", "Many memories were deleted"),
                    ("text_loss", "Most of a text was lost"),
                    ("overwritten", "A newer version was overwritten"),
                    ("edited_while_deleted", "A deleted memory was edited"),
                    ("protected_edit", "A protected file was changed on disk"),
                    ("root_missing", "The directory is missing"),
                ],
                max_length=32,
            ),
        ),
        migrations.AddIndex(
            model_name="line",
            index=models.Index(fields=["parent", "fork_version"], name="line_by_fork"),
        ),
        migrations.AddIndex(
            model_name="line",
            index=models.Index(fields=["parent", "synced_version"], name="line_by_sync"),
        ),
        migrations.AddConstraint(
            model_name="line",
            constraint=models.UniqueConstraint(
                condition=models.Q(("deleted_at", None)), fields=("store", "name"), name="one_line_a_name"
            ),
        ),
        migrations.AddField(
            model_name="derivation",
            name="revision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="derivations", to="ledger.revision"
            ),
        ),
        migrations.AddField(
            model_name="derivation",
            name="source",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.revision"
            ),
        ),
        migrations.AddField(
            model_name="enactment",
            name="line",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.line"),
        ),
        migrations.AddField(
            model_name="hold",
            name="store",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
        ),
        migrations.AddField(
            model_name="link",
            name="revision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="links", to="ledger.revision"
            ),
        ),
        migrations.AddIndex(
            model_name="provenance",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["source"], name="provenance_by_source", opclasses=["jsonb_path_ops"]
            ),
        ),
        migrations.AddIndex(
            model_name="recordentry",
            index=django.contrib.postgres.indexes.GinIndex(fields=["keys"], name="record_by_keys"),
        ),
        migrations.AddField(
            model_name="schemaversion",
            name="store",
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
        ),
        migrations.AddField(
            model_name="enactment",
            name="schema",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.schemaversion"),
        ),
        migrations.AddIndex(
            model_name="derivation",
            index=models.Index(fields=["source_memory_id", "source_version"], name="derivation_by_source"),
        ),
        migrations.AddConstraint(
            model_name="schemaversion",
            constraint=models.UniqueConstraint(fields=("store", "version"), name="one_schema_a_version"),
        ),
    ]
