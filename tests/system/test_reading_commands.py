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
    preview = run("restore", "--at", first, "--dry-run")
    assert "--- a/d/a.md\n+++ b/d/a.md\n@@ -1 +1 @@\n-horse\n+zebra 靠窗\n" in preview
    assert "--- /dev/null\n+++ b/b.md\n" in preview
    assert run("restore", "b.md", "--at", first, "--text-only", "--name-only", "--dry-run").splitlines() == [
        "put    c.md",
        "Files that would change: 1.",
    ]
    assert "+++ b/c.md\n@@ -0,0 +1 @@\n+b\n" in run("restore", "--undelete", "--dry-run")
    restored = json.loads(run("restore", "--at", first, "--reason", "why", "--yes", "--json"))
    assert (len(restored["changes"]), (tmp_path / "d/a.md").read_text().startswith("zebra")) == (2, True)


def test_an_edited_export_becomes_a_proposal(home, tmp_path):
    (root := tmp_path / "notes").mkdir()
    api, export = home.serve(root).api("notes"), tmp_path / "export"
    api.commit(put("a.md", "1\n2\n3\n"), put("b.md", "b"), put("c.md", "c"))
    home.run("export", export)
    (export / "a.md").write_text("one\n2\n3\n")
    (export / "b.md").rename(export / "moved.md")
    (export / "c.md").unlink()
    api.commit(put("a.md", "1\n2\nthree\n"), put("later.md", "l"))
    # Although there are two stores now, `propose` needs no --store.
    ok(api.server.post("/stores", name="other"))
    assert "waits under Reviews" in home.run("propose", export, "--branch", "edits").stdout
    assert home.run("show", "a.md", "--store", "notes", "--branch", "edits").stdout == "one\n2\n3\n"
    [proposal] = api.all("/proposals")
    ok(api.approve(proposal))
    ok(api.merge(proposal))
    assert api.texts() == {"a.md": "one\n2\nthree\n", "later.md": "l", "moved.md": "b"}
