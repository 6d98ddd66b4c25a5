"""Adds the settings for encodings and block size, and queues what was stored under the earlier rules for an update."""

from typing import Any

import django.contrib.postgres.fields
from django.db import migrations, models

import memory.ledger.models.stores
from memory.text.paths import PathSelection

ENCODINGS = [
    *("gb18030", "big5", "cp932", "euc-jp", "cp949", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255"),
]


def queue_updates(apps: Any, schema_editor: Any) -> None:
    """Fields are read again, and files are written again if their block is too large or is not in Markdown."""
    stores, files = apps.get_model("ledger", "Store").objects, apps.get_model("ledger", "TrackedFile").objects
    stores.filter(scratch=False).update(needs_rereading=True)
    text_size = models.F("revision__size")
    oversized = models.Q(size__gt=text_size + 1_000_000) & models.Q(size__gt=text_size * 5)
    not_markdown = ~models.Q(path__iregex=r"\.(md|markdown|mdown|mkd|mdc)$")
    for store in stores.filter(mode="inline"):
        selection = PathSelection(store.patterns, store.excludes)
        found = files.filter(oversized | not_markdown, store=store, block_version__isnull=False)
        due = [key for key, path in found.values_list("id", "path") if not selection.refusal(path)]
        files.filter(id__in=due).update(pending=True)


class Migration(migrations.Migration):
    dependencies = [("ledger", "0006_held_policies")]

    operations = [
        migrations.AddField(
            model_name="store",
            name="encodings",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                db_default=ENCODINGS,
                default=memory.ledger.models.stores.default_encodings,
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="store",
            name="max_block_bytes",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="store",
            name="needs_rereading",
            field=models.BooleanField(
                db_default=False,
                default=False,
            ),
        ),
        migrations.RunPython(queue_updates, migrations.RunPython.noop),
    ]
