"""A write that waits for a merge is refused at once if it needs one name for a file and a folder."""

import pytest

from tests.support.api import delete, ok, put, refusal, rename

REFUSED = (409, "conflict")


@pytest.fixture(params=["branch", "private task", "proposal"])
def send(request, bench):
    bench.commit(put("file.md", "x"), put("folder.md/x.md", "x"), put("other.md", "x"))
    if request.param == "proposal":
        ok(bench.post("/settings", protected_paths=["*"]))
    api = bench.branch() if request.param == "branch" else bench
    more = {"task": bench.start(writes="private")} if request.param == "private task" else {}
    return lambda *changes: api.post("/batches", changes=changes, **more)


def test_a_name_is_a_file_or_a_folder(send):
    assert refusal(send(put("file.md/deep/x.md", "x"))) == REFUSED
    assert refusal(send(put("folder.md", "x"))) == REFUSED
    assert refusal(send(rename("other.md", "folder.md"))) == REFUSED
    assert refusal(send(put("d.md", "x"), put("d.md/x.md", "x"))) == REFUSED
    assert send(put("folder.md0.md", "x"), put("folder.md/y.md", "x")).is_success
    assert send(delete("file.md"), put("file.md/x.md", "x")).is_success


@pytest.mark.parametrize("send", ["branch", "private task"], indirect=True)
def test_earlier_writes_count(send):
    ok(send(put("d.md", "x"), put("e.md/x.md", "x")))
    assert refusal(send(put("d.md/x.md", "x"))) == REFUSED
    assert refusal(send(put("e.md", "x"))) == REFUSED
    ok(send(rename("d.md", "moved.md"), delete("e.md/x.md"), delete("folder.md/x.md")))
    ok(send(put("d.md/x.md", "x"), put("e.md", "x"), put("folder.md", "x")))


def test_a_sync_does_not_bring_a_folder_where_the_branch_has_a_file(bench):
    branch = bench.branch()
    branch.put("d.md", "x")
    bench.put("d.md/x.md", "x")
    assert "beside d.md:" in bench.post("/syncs", branch="try").json()["detail"]
    branch.commit(rename("d.md", "e.md"))
    ok(bench.post("/syncs", branch="try"))
    assert sorted(branch.listing()) == ["d.md/x.md", "e.md"]
