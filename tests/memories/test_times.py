"""When a memory was created and last changed, as every route that says so tells it."""

from datetime import datetime

from memory.text.versions import from_time
from tests.support.api import delete, ok, put, rename


def times(api, path, **view):
    """Return the two times as versions, after checking that the four routes agree."""
    answers = [
        ok(api.get("/memory", path=path, **view)),
        *api.all("/memories", prefix=path, **view),
        *api.all("/texts", path=path, **view),
        *api.all("/search", q="zebra", prefix=path, **view),
    ]
    [pair] = {(answer["created_at"], answer["updated_at"]) for answer in answers}
    assert len(answers) == 4
    return tuple(time and from_time(datetime.fromisoformat(time)) for time in pair)


def test_the_creation_outlasts_edits_renames_deletes_restores_and_pruning(bench):
    created = bench.put("a.md", "zebra 1")
    edited = bench.put("a.md", "zebra 2")
    moved = bench.commit(rename("a.md", "b.md"))
    assert times(bench, "b.md") == (created, moved)
    assert times(bench, "a.md", data_version=created) == (created, created)
    assert times(bench, "a.md", data_version=edited) == (created, edited)
    other = bench.put("a.md", "zebra 3")
    assert times(bench, "a.md") == (other, other)
    bench.commit(delete("b.md"))
    restored = bench.restore(moved, paths=["b.md"])["data_version"]
    ok(bench.post("/prune", keep=1, reason="space"))
    assert times(bench, "b.md") == (created, restored)


def test_the_age_of_a_legacy_file_stays_unknown(make_bench):
    bench = make_bench({"old.md": "zebra"})
    assert times(bench, "old.md") == (None, None)
    edited = bench.put("old.md", "zebra 2")
    assert times(bench, "old.md") == (None, edited)


def test_a_branch_inherits_the_creation(bench):
    created = bench.put("a.md", "zebra")
    branch = bench.branch()
    bench.put("a.md", "zebra on main")
    assert times(branch, "a.md") == (created, created)
    edited = branch.commit(put("a.md", "zebra 2"), put("b.md", "zebra"))
    assert (times(branch, "a.md"), times(branch, "b.md")) == ((created, edited), (edited, edited))


def test_a_token_learns_nothing_of_the_time_outside_its_prefix(bench):
    bench.put("private/a.md", "zebra")
    moved = bench.commit(rename("private/a.md", "shared/a.md"))
    assert times(bench.as_role("viewer", prefix="shared"), "shared/a.md") == (moved, moved)


def test_a_tasks_own_writes_have_the_times_of_its_steps(bench):
    created = bench.put("a.md", "zebra")
    task = bench.start(writes="private")
    for number in range(2):
        bench.commit(put("a.md", f"zebra {number}"), put("b.md", f"zebra {number}"), task=task)
    first, second = (from_time(datetime.fromisoformat(step["at"])) for step in bench.all(f"/tasks/{task}/steps"))
    assert (times(bench, "a.md", task=task), times(bench, "b.md", task=task)) == ((created, second), (first, second))
