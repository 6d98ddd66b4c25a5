"""The forms of the history pages show each error beside its field, and keep what was typed."""

import pytest

from tests.support.pages import error_beside, field_of, shown, url


@pytest.mark.parametrize(
    ("screen", "field", "typed", "others"),
    [
        ("changes", "since", "soon", {}),
        ("changes", "prefix", "../", {}),
        ("compare", "old", "no-such-tag", {}),
        ("compare", "new", "no-such-tag", {"old": "1"}),
        ("compare", "prefix", "../", {"old": "1"}),
        ("phrase", "q", "x" * 5000, {}),
        ("phrase", "prefix", "../", {"q": "tea"}),
        ("report", "q", "x" * 5000, {}),
        ("report", "time", "soon", {"q": "tea"}),
        ("writings", "q", "x" * 5000, {}),
        ("travel", "to", "no-such-tag", {}),
        ("travel", "time", "soon", {}),
        ("audit", "until", "soon", {}),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_filter_stays_in_its_field_with_its_error(bench, owner, screen, field, typed, others):
    page = owner.get(url(bench, screen, **{field: typed}, **others))
    assert error_beside(page, field)
    assert field_of(page, field) == typed


@pytest.mark.parametrize(("field", "typed"), [("name", "taken"), ("name", "a\nb"), ("version", "soon")])
def test_a_refused_tag_keeps_what_was_typed(bench, owner, field, typed):
    bench.post("/tags", name="taken")
    version = bench.put("a.md", "a")
    page = owner.post(url(bench, "tags"), {"name": "t", "version": version, "shown": version, field: typed})
    assert error_beside(page, field)
    assert field_of(page, field) == typed


def test_deleting_a_tag_twice_is_explained_above_the_list(bench, owner):
    bench.post("/tags", name="t")
    form = {"act": "delete", "name": "t"}
    assert "is deleted" in shown(owner.post(url(bench, "tags"), form, follow=True))
    assert "There is no tag" in shown(owner.post(url(bench, "tags"), form), 404)


@pytest.mark.parametrize("query", [{"to": "soon"}, {"to": 1, "what": "half"}, {"after": -1}], ids=str)
def test_a_bad_link_to_a_restore_leads_to_the_error_page(bench, owner, query):
    assert "That input is not valid" in shown(owner.get(url(bench, "restore", **query)), 422)
