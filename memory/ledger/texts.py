"""Rebuilding the texts of revisions from their segments."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from memory import sql
from memory.errors import Damaged, Forgotten, PastviewError, Pruned
from memory.ledger.models import Erasure, Revision
from memory.text.chain import Link, replay

# A segment ends at either bound, so a read applies few diffs at any depth.
SEGMENT_LENGTH = 16
SEGMENT_BYTES = 64 * 1024

_SEGMENTS = f"""
    SELECT wanted.id, link.sha256, link.reverse_diff, link.full_text
    FROM ledger_revision wanted
    CROSS JOIN LATERAL (
        SELECT newer.sha256, newer.data_version, payload.reverse_diff, payload.full_text,
               count(payload.full_text) OVER (
                   ORDER BY newer.data_version ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
               ) AS full_texts_passed
        FROM (
            SELECT id, sha256, data_version FROM ledger_revision
            WHERE memory_id = wanted.memory_id AND line_id = wanted.line_id AND data_version >= wanted.data_version
            ORDER BY data_version LIMIT {SEGMENT_LENGTH}
        ) newer
        LEFT JOIN LATERAL (SELECT * FROM ledger_payload WHERE revision_id = newer.id LIMIT 1) payload ON true
    ) link
    WHERE wanted.id = ANY(%s) AND link.full_texts_passed = 0
    ORDER BY wanted.id, link.data_version DESC
"""


def text_of(revision: Revision) -> bytes:
    return texts_of([revision])[revision.id]


def live_text(revision: Revision | None) -> bytes:
    """For comparing: a memory that is absent or deleted counts as empty."""
    return text_of(revision) if revision and not revision.deleted else b""


def texts_of(revisions: Iterable[Revision]) -> dict[int, bytes]:
    """By revision id. One statement reads all segments, so a commit meanwhile does no harm."""
    wanted = {revision.id: revision for revision in revisions}
    if not wanted:
        return {}
    links: dict[int, list[Link]] = defaultdict(list)
    full_texts: dict[int, bytes | None] = {}
    for revision_id, digest, reverse_diff, full_text in sql.rows_among(_SEGMENTS, wanted):
        full_texts.setdefault(revision_id, full_text)
        links[revision_id].append(Link(digest, diff_text(reverse_diff)))
    return {key: _rebuild(revision, full_texts.get(key), links[key]) for key, revision in wanted.items()}


def sound_texts(revisions: Iterable[Revision]) -> dict[int, bytes]:
    """As `texts_of`, but an erased or damaged revision is left out, and does not hold up the rest."""
    wanted = list(revisions)
    with suppress(PastviewError):
        return texts_of(wanted)
    texts: dict[int, bytes] = {}
    for revision in wanted:
        with suppress(PastviewError):
            texts |= texts_of([revision])
    return texts


def diff_text(stored: bytes | None) -> str | None:
    return None if stored is None else stored.decode(errors="replace")


def require_kept(revision: Revision) -> None:
    if revision.erasure == Erasure.PRUNED:
        raise Pruned("Version {version} of {path} was pruned.", version=revision.data_version, path=revision.path)
    if revision.erasure == Erasure.FORGOTTEN:
        raise Forgotten(
            "Version {version} of {path} was erased on request.", version=revision.data_version, path=revision.path
        )


def _rebuild(revision: Revision, full_text: bytes | None, links: list[Link]) -> bytes:
    require_kept(revision)
    try:
        if full_text is None:
            raise Damaged("Its stored text is missing.")
        *_, text = replay(full_text, links)
    except Damaged as error:
        raise Damaged(
            "Version {version} of {path} is damaged. {error}",
            version=revision.data_version,
            path=revision.path,
            error=error,
        ) from error
    return text
