"""An edit that arrives at any moment of a pull is kept."""

from itertools import count

import pytest

from pastview_client.command.sync import system
from tests.support.machines import SWAP_CODE, at_line


@pytest.fixture
def bench(make_bench):
    """A growing history block would make each round slower than the last."""
    return make_bench(mode="observe")


@pytest.mark.parametrize("atomic", [True, False], ids=["exchange", "two renames"])
def test_a_line_appended_at_any_step_of_a_pull_is_kept_once(bench, laptop, monkeypatch, atomic):
    if not atomic:
        monkeypatch.setattr(system, "exchange", lambda first, second: False)
    for line in count(1):
        bench.put("a.md", "- first\n")
        laptop.sync()
        bench.put("a.md", "- top\n- first\n")
        with at_line(line, lambda: laptop.append("a.md", "- late\n"), SWAP_CODE) as lines:
            laptop.sync()
        if len(lines) < line:
            break
        laptop.sync()
        assert laptop.texts() == bench.texts() == {"a.md": "- top\n- first\n- late\n"}, f"line {lines[line - 1]}"
    assert line > 40
