import pytest

from pastview_client import Conflict


def test_a_task_is_merged_only_as_it_was_previewed(client, bench):
    task = client.task("notes", writes="private")
    task.write_memory("a.md", "previewed")
    stale = task.plan_merge()
    task.write_memory("b.md", "later")
    with pytest.raises(Conflict, match="changed after your preview"):
        task.merge(plan=stale)
    task.merge(plan=task.plan_merge())
    assert bench.texts() == {"a.md": "previewed", "b.md": "later"}
