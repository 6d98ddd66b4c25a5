"""Blanks around a path that is pasted into a form."""

import pytest

from memory.text.encoding import sha256
from tests.support.api import put
from tests.support.pages import plan_of, shown, url


def create(owner, bench, path):
    return owner.post(url(bench, "edit"), {"path": path, "text": "new", "reason": "why"})


@pytest.mark.parametrize("blank", [" ", "\t\n", "\xa0", "\u3000\u200b"], ids=ascii)
def test_a_new_path_is_trimmed(bench, owner, blank):
    bench.put("a.md", "a")
    create(owner, bench, f"{blank}org/new one.md{blank}")
    form = {"to": f"{blank}org/a.md{blank}", "sha256": sha256(b"a"), "reason": "why"}
    owner.post(url(bench, "rename", path="a.md"), form)
    assert bench.texts() == {"org/a.md": "a", "org/new one.md": "new"}


def test_every_filter_is_trimmed(bench, owner):
    version = bench.put("org/zebra.md", "stripes")
    assert f"/changes/{version}" in owner.get(url(bench, "changes", prefix=" org/ ")).text
    for screen, query in {
        "compare": {"old": version - 1},
        "search": {"q": "stripes"},
        "phrase": {"q": "stripes"},
        "report": {},
        "files": {},
    }.items():
        assert "zebra.md" in shown(owner.get(url(bench, screen, prefix=" org/ ", **query))), screen
    for screen in ("audit", "rollback", "history"):
        assert "zebra.md" in shown(owner.get(url(bench, screen, path=" org/zebra.md "))), screen


def test_a_name_that_has_such_a_blank_stays_reachable(bench, owner):
    base = bench.commit(put(" org/a.md", "spaced"), put("org/a.md", "plain"), put("end /b.md", "b"))
    assert "spaced" in shown(owner.get(url(bench, "memory", path=" org/a.md ")))
    assert "b.md" in shown(owner.get(url(bench, "files", prefix="end ")))
    owner.post(url(bench, "edit"), {"path": " org/a.md", "base": base, "text": "edited", "reason": "why"})
    create(owner, bench, " org/new.md")
    assert bench.texts() == {" org/a.md": "edited", " org/new.md": "new", "end /b.md": "b", "org/a.md": "plain"}


def test_forgetting_takes_the_memory_that_has_the_blank_and_not_its_namesake(bench, owner):
    bench.commit(put(" org/a.md", "spaced"), put("org/a.md", "plain"), put("b.md", "b"))
    address, form = url(bench, "forget"), {"paths": " org/a.md\r\n b.md \r\n", "phrase": ""}
    form |= {"plan": plan_of(owner.post(address, form)), "reason": "why", "name": bench.name, "apply": 1}
    owner.post(address, form)
    assert bench.texts() == {"org/a.md": "plain"}
