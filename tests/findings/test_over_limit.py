"""Findings about files that an agent loads only in part."""

from tests.support.api import put
from tests.support.findings import open_findings
from tests.support.pages import shown, url
from tests.support.sessions import Laptop

LONG = "".join(f"{number}\n" for number in range(1, 204))
WIDE = "x" * 99 + "\n"


def places(bench):
    return [(path, line) for _, path, line in open_findings(bench, "over_limit")]


def connect(bench, agent, prefix):
    Laptop(bench.as_role("agent", prefix=prefix), agent)


def test_without_an_agent_the_name_decides(bench):
    texts = {"MEMORY.md": LONG, "notes.md": LONG, "repo/AGENTS.md": WIDE * 300, "claw/USER.md": WIDE * 100}
    bench.commit(*(put(path, text) for path, text in texts.items()))
    assert places(bench) == [("MEMORY.md", 201), ("claw/USER.md", 31)]
    bench.put("MEMORY.md", "Short\n")
    assert places(bench) == [("claw/USER.md", 31)]


def test_connecting_an_agent_applies_its_limits(bench):
    paths = ["claw/MEMORY.md", "code/MEMORY.md", "code/old/MEMORY.md"]
    bench.commit(*(put(path, LONG) for path in paths), put("code/USER.md", WIDE * 100))
    assert len(places(bench)) == 4
    connect(bench, "openclaw", "claw/")
    connect(bench, "claude-code", "code/")
    assert places(bench) == [("code/MEMORY.md", 201)]


def test_other_files_use_up_openclaws_total(bench):
    connect(bench, "openclaw", "claw/")
    bench.commit(*(put(f"claw/{name}.md", WIDE * 180) for name in ("AGENTS", "SOUL", "MEMORY")))
    assert places(bench) == []
    bench.put("claw/IDENTITY.md", WIDE * 180)
    assert [path for path, _ in places(bench)] == ["claw/MEMORY.md"]


def test_the_files_page_shows_the_cut(bench, owner):
    bench.put("MEMORY.md", LONG)
    notice = "Claude Code loads only the first 200 lines of this file. Lines 201 to 203 are cut."
    assert notice in shown(owner.get(url(bench, "memory", path="MEMORY.md")))
    source = shown(owner.get(url(bench, "memory", path="MEMORY.md", show="source")))
    assert "199 200 Lines 201 to 203 are cut. 201 202 203" in source
