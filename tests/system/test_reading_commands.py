import json

from tests.support.api import delete, ok, put, rename


def test_log_show_diff_search_and_restore(home, tmp_path):
    server = home.serve(tmp_path)
    api = server.api(tmp_path.name)
    first = api.commit(put("d/a.md", "zebra 靠窗\n"), put("b.md", "b"), message="Start \x1b[2J")
    ok(api.post("/tags", name="good"))
    second = api.commit(put("d/a.md", "horse\n"), rename("b.md", "c.md"), message="Spoil")
    api.commit(delete("c.md"))
    assert json.loads(home.run("log", "d/a.md", "--json").stdout)["items"] == api.history("d/a.md")
    server.stop()

    def run(*arguments, **options):
        return home.run(*arguments, **options).stdout

    log = run("log", "--at", second)
    assert (log.index("Spoil") < log.index("Start \\x1b[2J"), log.count("tester")) == (True, 2)
    assert run("show", "d/a.md", "--at", "good") == "zebra 靠窗\n"
    assert json.loads(run("show", "d/a.md", "--json"))["data_version"] == second
    assert "was deleted" in home.run("show", "c.md", status=1).stderr
    assert run("diff", "d/a.md") == "--- a/d/a.md\n+++ b/d/a.md\n@@ -1 +1 @@\n-zebra 靠窗\n+horse\n"
    assert [item["op"] for item in json.loads(run("diff", "--at", first, "--to", second, "--json"))["items"]] == [
        "rename",
        "update",
    ]
    assert (run("search", "靠窗", "--at", first).split()[0], json.loads(run("search", "zebra", "--json"))["items"]) == (
        "d/a.md",
        [],
    )
    assert "put    d/a.md" in run("restore", "d/", "--at", "good", "--reason", "why", status=1)
    restored = json.loads(run("restore", "--at", first, "--reason", "why", "--yes", "--json"))
    assert (len(restored["changes"]), (tmp_path / "d/a.md").read_text().startswith("zebra")) == (2, True)
