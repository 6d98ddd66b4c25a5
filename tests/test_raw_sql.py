"""Raw SQL stays in a few modules. import-linter guards `memory.db.sql`; this guards Django's own ways to run SQL."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
RAW_SQL = re.compile(r"\.(cursor|raw|extra)\(|\bRawSQL\b")
ALLOWED = re.compile(r"/queries\.py$|^memory/db/|^console/database/|/migrations/")


def test_only_the_modules_for_sql_open_a_cursor_or_pass_sql_to_the_orm():
    paths = [path.relative_to(ROOT) for package in ("console", "memory") for path in (ROOT / package).rglob("*.py")]
    with_sql = [str(path) for path in paths if RAW_SQL.search((ROOT / path).read_text())]
    assert "memory/db/bulk.py" in with_sql
    assert [path for path in with_sql if not ALLOWED.search(path)] == []
