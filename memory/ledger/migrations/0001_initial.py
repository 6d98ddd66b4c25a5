import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data_version", models.BigIntegerField()),
                ("parent_version", models.BigIntegerField(null=True)),
                ("recorded_at", models.DateTimeField()),
                ("action", models.CharField(max_length=32)),
                ("actor", models.TextField()),
                ("actor_kind", models.CharField(max_length=16)),
                ("source", models.CharField(max_length=16)),
                ("message", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data_version", models.BigIntegerField()),
                ("valid_until", models.BigIntegerField(default=9223372036854775807)),
                (
                    "path_until",
                    models.BigIntegerField(
                        default=9223372036854775807,
                        help_text="Before valid_until only where another memory took a deleted one's path",
                    ),
                ),
                ("op", models.CharField(max_length=8)),
                ("path", models.TextField(db_collation="C")),
                ("former_path", models.TextField(db_collation="C", default="")),
                ("sha256", models.CharField(max_length=64)),
                ("size", models.IntegerField()),
                ("lines_added", models.IntegerField(default=0)),
                ("lines_removed", models.IntegerField(default=0)),
                (
                    "legacy",
                    models.BooleanField(default=False, help_text="data_version is only when the first scan saw it"),
                ),
                (
                    "before",
                    models.CharField(
                        choices=[
                            ("", "It did not exist"),
                            ("unseen", "It may have existed before Pastview looked"),
                            ("dropped", "It existed, but that history is gone"),
                        ],
                        default="",
                        max_length=8,
                    ),
                ),
                (
                    "erasure",
                    models.CharField(
                        choices=[("", "Kept"), ("pruned", "Pruned"), ("forgotten", "Forgotten")],
                        default="",
                        max_length=16,
                    ),
                ),
                (
                    "segment_length",
                    models.IntegerField(default=1, help_text="Revisions since the last that keeps its full text"),
                ),
                ("segment_bytes", models.IntegerField(default=0, help_text="The size of their diffs")),
                ("mtime", models.DateTimeField(null=True)),
                (
                    "overwrote_version",
                    models.BigIntegerField(help_text="A newer version that its writer had not seen", null=True),
                ),
                ("claimed_source", models.TextField(default="")),
                ("problem", models.TextField(default="")),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="revisions", to="ledger.batch"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("fork_version", models.BigIntegerField(null=True)),
                ("head", models.BigIntegerField(default=0)),
                ("parent", models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="ledger.line")),
            ],
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.UUIDField(default=uuid.uuid4, help_text="The id in the history block")),
                ("unknown_keys", models.TextField(default="", help_text="Other programs' keys in the block, as JSON")),
            ],
        ),
        migrations.CreateModel(
            name="Store",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("root", models.TextField(unique=True)),
                ("root_identity", models.TextField(default="")),
                ("lock_folder", models.TextField()),
                ("mode", models.CharField(choices=[("inline", "Inline"), ("observe", "Observe")], max_length=16)),
                (
                    "switching",
                    models.BooleanField(default=False, help_text="Some files may still be in the other mode's form"),
                ),
                (
                    "has_been_inline",
                    models.BooleanField(default=False, help_text="If not, no block in its files is its own"),
                ),
                ("patterns", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("excludes", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("skip_repositories", models.BooleanField(default=True)),
                ("clock", models.BigIntegerField(default=0, help_text="The last version given out, on any line")),
                ("first_scan_version", models.BigIntegerField(null=True)),
                ("last_scan_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="CarriedHistory",
            fields=[
                (
                    "revision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="carried",
                        serialize=False,
                        to="ledger.revision",
                    ),
                ),
                ("versions", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ("file", models.BinaryField(help_text="The block and the text that it speaks of")),
            ],
        ),
        migrations.CreateModel(
            name="Payload",
            fields=[
                (
                    "revision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="payload",
                        serialize=False,
                        to="ledger.revision",
                    ),
                ),
                ("reverse_diff", models.BinaryField(null=True)),
                ("full_text", models.BinaryField(null=True)),
                (
                    "unknown_keys",
                    models.TextField(default="", help_text="Other programs' keys in the block's entry, as JSON"),
                ),
            ],
        ),
        migrations.AddField(
            model_name="revision",
            name="line",
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.line"),
        ),
        migrations.AddField(
            model_name="batch",
            name="line",
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.line"),
        ),
        migrations.AddField(
            model_name="revision",
            name="memory",
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.memory"),
        ),
        migrations.CreateModel(
            name="SkippedFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(db_collation="C")),
                ("detail", models.TextField()),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.AddField(
            model_name="memory",
            name="store",
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
        ),
        migrations.AddField(
            model_name="line",
            name="store",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="lines", to="ledger.store"
            ),
        ),
        migrations.CreateModel(
            name="IdempotencyRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(help_text="A digest of the actor and its key", max_length=64)),
                ("request_digest", models.CharField(max_length=64)),
                ("data_version", models.BigIntegerField()),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("mass_delete", "Many memories were deleted"),
                            ("text_loss", "Most of a text was lost"),
                            ("overwritten", "A newer version was overwritten"),
                            ("edited_while_deleted", "A deleted memory was edited"),
                            ("root_missing", "The directory is missing"),
                        ],
                        max_length=32,
                    ),
                ),
                ("data_version", models.BigIntegerField(help_text="Of the last batch that it is about", null=True)),
                ("raised_at", models.DateTimeField(auto_now_add=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("revisions", models.ManyToManyField(related_name="alerts", to="ledger.revision")),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
            ],
        ),
        migrations.CreateModel(
            name="Swap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(db_collation="C")),
                ("name", models.TextField()),
                ("new_sha256", models.CharField(default="", help_text="Empty for a removal", max_length=64)),
                ("new_size", models.BigIntegerField(default=0)),
                (
                    "old_sha256",
                    models.CharField(default="", help_text="Of the displaced bytes taken in so far", max_length=64),
                ),
                ("old_size", models.BigIntegerField(default=0)),
                ("done_at", models.BigIntegerField(null=True)),
                (
                    "new_revision",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.revision"
                    ),
                ),
                (
                    "old_revision",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.revision"
                    ),
                ),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TrackedFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(db_collation="C")),
                (
                    "sha256",
                    models.CharField(default="", help_text="Of the whole file; empty if there is none", max_length=64),
                ),
                ("size", models.BigIntegerField(default=0, help_text="How many bytes were taken in")),
                ("block_version", models.BigIntegerField(help_text="The newest one in the file's block", null=True)),
                ("inode", models.TextField(default="")),
                (
                    "stamp",
                    models.TextField(default="", help_text="While the file has this stamp, it need not be hashed"),
                ),
                (
                    "pending",
                    models.BooleanField(default=False, help_text="The file is still to be brought up to the head"),
                ),
                ("delay", models.TextField(default="", help_text="Why the last try to write it failed")),
                (
                    "revision",
                    models.ForeignKey(
                        help_text="The one that is on disk",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.revision",
                    ),
                ),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WatchPeriod",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start", models.BigIntegerField()),
                ("until", models.BigIntegerField(help_text="The last heartbeat")),
                ("running", models.BooleanField(default=False)),
                ("polling", models.BooleanField(default=False)),
                (
                    "store",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.store"),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="batch",
            constraint=models.UniqueConstraint(fields=("line", "data_version"), name="one_batch_a_version"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["line", "path", "data_version", "path_until"], name="revision_by_path"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["line", "data_version", "id"], name="revision_by_version"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(
                condition=models.Q(("erasure", ""), _negated=True),
                fields=["line", "path_until"],
                name="revision_erased",
            ),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(condition=models.Q(("legacy", True)), fields=["line"], name="revision_legacy"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(
                condition=models.Q(("path_until", 9223372036854775807), models.Q(("problem", ""), _negated=True)),
                fields=["line"],
                name="revision_problem",
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("memory", "line", "data_version"), name="one_revision_a_batch"),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_until", 9223372036854775807)), fields=("memory", "line"), name="one_head"
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(
                condition=models.Q(("path_until", 9223372036854775807)), fields=("line", "path"), name="one_holder"
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("data_version__lte", models.F("path_until")), ("path_until__lte", models.F("valid_until"))
                ),
                name="ranges_nest",
            ),
        ),
        migrations.AddIndex(
            model_name="skippedfile",
            index=models.Index(fields=["store"], name="skipped_by_store"),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(fields=("store", "uid"), name="one_memory_an_id"),
        ),
        migrations.AddConstraint(
            model_name="line",
            constraint=models.UniqueConstraint(fields=("store", "name"), name="one_line_a_name"),
        ),
        migrations.AddConstraint(
            model_name="idempotencyrecord",
            constraint=models.UniqueConstraint(fields=("store", "key"), name="one_answer_a_key"),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None), ("kind", "root_missing")),
                fields=("store",),
                name="one_root_alert",
            ),
        ),
        migrations.AddIndex(
            model_name="swap",
            index=models.Index(fields=["store", "path"], name="swap_by_path"),
        ),
        migrations.AddIndex(
            model_name="trackedfile",
            index=models.Index(fields=["store", "sha256"], name="tracked_by_hash"),
        ),
        migrations.AddIndex(
            model_name="trackedfile",
            index=models.Index(fields=["store", "inode"], name="tracked_by_inode"),
        ),
        migrations.AddIndex(
            model_name="trackedfile",
            index=models.Index(condition=models.Q(("pending", True)), fields=["store"], name="tracked_pending"),
        ),
        migrations.AddConstraint(
            model_name="trackedfile",
            constraint=models.UniqueConstraint(fields=("store", "path"), name="one_tracked_file"),
        ),
        migrations.AddIndex(
            model_name="watchperiod",
            index=models.Index(fields=["store", "until"], name="period_by_end"),
        ),
    ]
