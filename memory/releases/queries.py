"""The raw SQL by which the jobs of releases find out quickly that they have nothing to do."""

from memory.db import sql
from memory.releases.models import UNDER_WAY, RunState


def any_release_has_work() -> bool:
    """Return whether any store has a candidate that is under way or unsettled, or a preview branch."""
    statement = """
        SELECT EXISTS (
            SELECT FROM releases_candidate
            WHERE stage = ANY(%s) OR followed_version < coalesce(rolled_back_version, published_version)
        ) OR EXISTS (SELECT FROM ledger_line WHERE sealed AND deleted_at IS NULL)
    """
    return bool(sql.value(statement, [[stage.value for stage in UNDER_WAY]]))


def any_run_waits() -> bool:
    return bool(sql.value(f"SELECT EXISTS (SELECT FROM releases_run WHERE state = '{RunState.WAITING.value}')"))
