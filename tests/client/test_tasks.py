import pytest

from pastview_client import Conflict, Forbidden


def test_a_task_is_merged_only_as_it_was_previewed(client, bench):
    task = client.task("notes", writes="private")
    task.write_memory("a.md", "previewed")
    stale = task.plan_merge()
    task.write_memory("b.md", "later")
    with pytest.raises(Conflict, match="changed after your preview"):
        task.merge(plan=stale)
    task.merge(plan=task.plan_merge())
    assert bench.texts() == {"a.md": "previewed", "b.md": "later"}


def test_an_eval_can_change_the_store_under_test_only_in_its_task(client, bench, laptop, monkeypatch):
    task, other = client.task("trial", writes="private"), client.task("other")
    trial = {"DIR": "scratch", "TASK": str(task.id), "URL": "http://localhost", "STORE": bench.name}
    for name, value in trial.items():
        monkeypatch.setenv(f"PASTVIEW_{name}", value)
    for change in (
        lambda: client.write_memory("a.md", "leaked"),
        lambda: other.write_memory("a.md", "leaked"),
        lambda: client.task("another"),
        lambda: client.create_tag("leaked"),
    ):
        with pytest.raises(Forbidden, match="resume_task"):
            change()
    laptop.save("a.md", "leaked")
    assert "An eval can't change" in laptop.run("sync", laptop.folder)[0]
    assert not client.preview_restore(client.head()).changes
    monkeypatch.setenv("PASTVIEW_URL", "http://127.0.0.1/")
    with pytest.raises(Forbidden):
        client.write_memory("a.md", "leaked")
    with client.resume_task(task.id) as resumed:
        resumed.write_memory("a.md", "private")
    assert bench.texts() == {}

    monkeypatch.setenv("PASTVIEW_STORE", "another")
    client.write_memory("a.md", "result")
    assert bench.texts() == {"a.md": "result"}
