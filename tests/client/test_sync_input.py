"""The routes of folder sync answer bad input with a clear error."""

import json
from base64 import b64encode

import pytest

from tests.support.api import ok


def edit(path="new.md", text=b"new", **more):
    return {"id": path, "path": path, "text": text and b64encode(text).decode(), **more}


def post(bench, *edits, **more):
    # The HTTP client's own encoding refuses a lone surrogate.
    body = json.dumps({"machine": "m", "edits": edits, **more})
    headers = bench.headers | {"Content-Type": "application/json"}
    return bench.http.post(f"{bench.base}/folder-sync", content=body, headers=headers)


@pytest.mark.parametrize(
    ("edits", "more"),
    [([edit("a.md", id="1"), edit("b.md", id="1")], {}), ([edit()], {"wanted": ["../a.md"]})],
    ids=["one id twice", "bad wanted path"],
)
def test_an_invalid_request_writes_nothing(bench, edits, more):
    assert post(bench, *edits, **more).status_code == 422
    assert bench.texts() == {}


def test_odd_values_cause_no_server_error(bench):
    bench.put("a.md", "a")
    [file] = ok(post(bench))["files"]
    known = {"memory": file["memory"], "data_version": file["data_version"], "base": "YQ=="}
    huge = 10**30
    requests = [
        ([], {"after": huge}),
        ([], {"machine": "\0"}),
        ([], {"prefix": "\0"}),
        ([], {"prefix": "/"}),
        ([], {"prefix": "\ud800"}),
        ([], {"machine": "\ud800"}),
        ([], {"wanted": ["\ud800"]}),
        ([edit("\ud800.md", id="s")], {}),
        ([edit(id="\ud800")], {}),
        ([edit("\0.md")], {}),
        ([edit("") | {"id": "e"}], {}),
        ([edit() | {"text": "*é"}], {}),
        ([edit("a.md", **known | {"data_version": huge})], {}),
        ([edit("old.md", edited_at="0001-01-01T00:00:00+23:00")], {}),
        ([edit("f.md"), edit("f.md/g.md")], {}),
        ([edit("\u00e9.md"), edit("e\u0301.md", b"other")], {}),
        ([edit("twice.md", id="1"), edit("twice.md", b"other", id="2")], {}),
        ([edit("none.md", None)], {}),
        ([edit("none.md", id="3", to="moved.md")], {}),
        ([edit("a.md", id="4", to="a.md/b.md", **known)], {}),
        ([edit("a.md", id="5", to="twice.md", **known)], {}),
        ([edit("a.md", id="6", to="\0.md", **known)], {}),
        ([edit("a.md", None, id="7")], {}),
    ]
    assert [(edits, more) for edits, more in requests if post(bench, *edits, **more).status_code >= 500] == []
    texts = [{"memory": file["memory"], "data_version": huge, "change": 2**63 - 1}]
    assert ok(bench.post("/folder-sync/forgotten", forgetting=2**63 - 1, texts=texts))["removals"] == []


def test_the_command_shows_its_version(laptop):
    status, output = laptop.run("--version")
    assert (status, output.startswith("pastview-client 0.")) == (0, True)
