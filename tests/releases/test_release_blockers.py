"""The preview of a release names all that would stop it, and nothing else."""

import pytest

from memory.releases.jobs import tend_releases
from tests.support.api import ok, put
from tests.support.notes import NEW, OLD, adding_in_place, after_v1, fields_of, note, roll_back, splitting, with_field
from tests.support.pages import shown, url
from tests.support.releasing import act


def lost(bench, number):
    return [item["path"] for item in act(bench, number, "publish", dry_run=True)["lost"]]


@pytest.mark.parametrize("obstacle", ["long name", "folder", "link", "excluded"])
def test_a_copy_that_cannot_be_written_is_listed(bench, shadow, obstacle):
    number, path = shadow(*splitting()), f"{'n' * 250}.md" if obstacle == "long name" else "a.md"
    bench.put(path, note("apple"))
    if obstacle == "folder":
        bench.put("a.repo_convention.md/x.md", "x")
    elif obstacle == "link":
        (bench.root / "a.repo_convention.md").symlink_to("a.md")
    elif obstacle == "excluded":
        ok(bench.post("/settings", excludes=["*.repo_convention.md"]))
    tend_releases()
    assert lost(bench, number) == [path]


@pytest.mark.parametrize("release", [splitting, adding_in_place])
def test_a_record_that_had_expired_when_it_was_written_is_carried_and_stays_expired(bench, publish, release):
    bench.put(OLD("apple"), note("apple", valid_until="2020-01-01"))
    number = publish(*release())
    assert bench.found("apple") == []
    assert roll_back(bench, number)["lost"] == []
    assert bench.found("apple") == []


def test_a_renamed_field_replaces_one_of_that_name_wherever_it_stands(bench, publish):
    bench.commit(put("a.md", note("a", who="ann", owner="old")), put("b.md", note("b", owner="old", who="ann")))
    rule = {"from": "project_note", "to": "project_note", "rename": {"who": "owner"}}
    publish("add_field", with_field(after_v1(), "project_note", "owner"), rule)
    assert [fields_of(bench, path)["owner"] for path in ("a.md", "b.md")] == ["ann", "ann"]


@pytest.mark.parametrize(
    ("settings", "warns"),
    [
        ({"protected_paths": ["records/project_note/"]}, True),
        ({"protected_types": ["project_note"]}, True),
        ({"protected_paths": ["records/"]}, False),
    ],
)
def test_the_preview_warns_of_copies_that_leave_the_protection(bench, shadow, owner, settings, warns):
    bench.put(OLD("apple"), note("apple"))
    number = shadow(*splitting())
    ok(bench.post("/settings", **settings))
    assert (NEW("apple") in "".join(act(bench, number, "publish", dry_run=True)["warnings"])) == warns
    assert ("not protected" in shown(owner.get(url(bench, f"releases/{number}/publish")))) == warns
