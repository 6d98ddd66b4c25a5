"""Correct two things that earlier releases stored: pruned versions whose text is still kept, and line counts."""

from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from memory.core.errors import Damaged
from memory.text.diff.edits import split_lines
from memory.text.format.delta_chain import Delta, replay

_SEGMENT_LENGTH = 16
_INDEX_TABLES = ("Occurrence", "PostingBlock", "FieldKeys", "Totals", "IndexCursor")


def _text_of(apps: Any, revision: Any) -> bytes | None:
    """Rebuild a text from the next full one. Returns None if it is erased or damaged."""
    chain = apps.get_model("ledger", "Revision").objects.filter(line=revision.line_id, memory=revision.memory_id)
    newer = chain.filter(data_version__gte=revision.data_version).order_by("data_version")
    links: list[Delta] = []
    for digest, reverse_diff, full_text in newer.values_list("sha256", "payload__reverse_diff", "payload__full_text")[
        :_SEGMENT_LENGTH
    ]:
        links.insert(0, Delta(digest, None if reverse_diff is None else bytes(reverse_diff).decode(errors="replace")))
        if full_text is not None:
            try:
                return list(replay(bytes(full_text), links))[-1]
            except Damaged:
                return None
    return None


def restore_texts_that_are_kept(apps: Any, schema_editor: Any) -> None:
    """Give a pruned revision its text back, if another revision of its memory still has that text."""
    revisions, payloads, entries, links = (
        apps.get_model("ledger", name).objects for name in ("Revision", "Payload", "RecordEntry", "Link")
    )
    on_live_lines = revisions.filter(line__deleted_at=None)
    same_text = on_live_lines.filter(memory=OuterRef("memory"), sha256=OuterRef("sha256"), erasure="")
    forgotten = revisions.filter(memory=OuterRef("memory"), erasure="forgotten")
    pruned = on_live_lines.filter(~Exists(forgotten), erasure="pruned").annotate(
        source=Subquery(same_text.order_by("data_version").values("id")[:1])
    )
    lines = set()
    for revision in pruned.filter(source__isnull=False).iterator():
        source = revisions.get(id=revision.source)
        if (text := _text_of(apps, source)) is None:
            continue
        payloads.create(revision=revision, full_text=text)
        for entry in entries.filter(revision=source):
            entries.create(revision=revision, fields=entry.fields, names=entry.names, keys=entry.keys)
        # Links are relative to the memory's folder.
        if revision.op != "delete" and revision.path.rpartition("/")[0] == source.path.rpartition("/")[0]:
            for link in links.filter(revision=source):
                links.create(revision=revision, path=link.path)
        revisions.filter(id=revision.id).update(erasure="", problem=source.problem)
        lines.add(revision.line_id)
    # The word index has dropped those texts. Without its cursor, the indexer builds it again.
    stores = apps.get_model("ledger", "Line").objects.filter(id__in=lines).values("store")
    for name in _INDEX_TABLES:
        apps.get_model("search", name).objects.filter(line__store__in=stores).delete()


def recount_lines(apps: Any, schema_editor: Any) -> None:
    """Count a delete as removing every line, and the revision that follows one as adding every line."""
    revisions = apps.get_model("ledger", "Revision").objects
    of_memory = revisions.filter(memory=OuterRef("memory")).order_by("-data_version")
    own = of_memory.filter(line=OuterRef("line"), data_version__lt=OuterRef("data_version"))
    inherited = of_memory.filter(line=OuterRef("line__parent"), data_version__lte=OuterRef("line__fork_version"))
    ever_deleted = revisions.filter(op="delete").values("memory")
    candidates = revisions.filter(memory__in=ever_deleted).annotate(
        previous=Coalesce(Subquery(own.values("id")[:1]), Subquery(inherited.values("id")[:1]))
    )
    follows_delete = Exists(revisions.filter(id=OuterRef("previous"), op="delete"))
    for revision in candidates.filter(Q(op="delete") ^ Q(follows_delete)).iterator():
        deletes = revision.op == "delete"
        live = revisions.filter(id=revision.previous).first() if deletes else revision
        text = None if live is None or live.erasure else _text_of(apps, live)
        count = len(split_lines((text or b"").decode(errors="replace")))
        added, removed = (0, count) if deletes else (count, 0)
        revisions.filter(id=revision.id).update(lines_added=added, lines_removed=removed)


class Migration(migrations.Migration):
    dependencies = [("ledger", "0010_authors_of_merges"), ("search", "0003_term_logs")]

    operations = [
        migrations.RunPython(restore_texts_that_are_kept, migrations.RunPython.noop),
        migrations.RunPython(recount_lines, migrations.RunPython.noop),
    ]
