"""The index is dropped whole. The indexer builds the next one from the ledger."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("search", "0001_initial")]

    operations = [
        migrations.DeleteModel(name) for name in ("Embedding", "Occurrence", "Passage", "Totals", "IndexCursor")
    ]
