import html
import re
import shutil
from itertools import product

import pytest

from memory.text.encoding import sha256
from tests.support import base_format
from tests.support.api import delete, ok, put, rename
from tests.support.pages import confirm, error_beside, inputs_of, plan_of, shown, url


@pytest.mark.slow
def test_no_link_is_broken_whatever_the_names(make_bench, owner):
    odd = "记 忆/[a]+#%?&：.md"
    bench = make_bench({"legacy.md": "x", "long.md": base_format.with_history("1", "2").replace("create", "update")})
    bench.commit(put(odd, "one"), put("gone.md", "x"))
    bench.commit(rename(odd, "b.md"), delete("gone.md"))
    bench.save("carried.md", base_format.with_history("1", "2"))
    bench.scan()
    seen, queue = (
        set(),
        [
            url(bench, ""),
            url(bench, "files", status="any"),
            url(bench, "phrase", q="one"),
            url(bench, "report", q="one"),
        ],
    )
    while queue:
        address = queue.pop()
        response = owner.get(address)
        stepped_in_time = re.search(r"/(memory|history|diff|blame)\?", address)
        assert response.status_code == 200 or (stepped_in_time and response.status_code in (404, 410)), address
        if response.streaming:
            continue
        page = re.sub(r'(?s)<aside class="past".*?</aside>', "", response.text)
        for link in map(html.unescape, re.findall(r'<a [^>]*href="(/(?:stores|server)/[^"]*)"', page)):
            # Once in the present and once in the past, where the version is only carried along.
            kind = link if re.search(r"/(memory|raw|blame)\?", link) else re.sub(r"data_version=\d+", "past", link)
            if kind not in seen and "/travel" not in link:
                seen.add(kind)
                queue.append(link)
    assert len(seen) > 100


def test_the_browser_shows_deleted_files_only_when_asked(bench, owner):
    then = bench.commit(put("kept.md", "x"), put("dir/gone.md", "x"))
    bench.commit(delete("dir/gone.md"))
    assert "dir/" not in shown(owner.get(url(bench, "files")))
    assert "gone.md deleted" in shown(owner.get(url(bench, "files", prefix="dir/", status="any")))
    assert "dir/ 1 file" in shown(owner.get(url(bench, "files", data_version=then)))


def test_a_long_folder_is_paged(bench, owner, monkeypatch):
    monkeypatch.setattr("console.web.memories.files.PAGE_SIZE", 1)
    bench.commit(*(put(path, "x") for path in ["a/1.md", "b/1.md", "c/1.md", "0.md", "z.md"]))
    names, query = [], "?"
    while query:
        page = owner.get(f"/stores/{bench.name}/files{html.unescape(query)}").text
        names += re.findall(r'data-row href="[^"]*"><span[^>]*></span>([^<]*)', page)
        query = "".join(re.findall(r'href="(\?after=[^"]*)"', page))
    assert names == ["a/", "b/", "c/", "0.md", "z.md"]


def test_a_long_blame_is_paged(bench, owner, monkeypatch):
    monkeypatch.setattr("console.web.memories.memory._BLAMED_LINES", 3)
    bench.put("a.md", "a\nb\n")
    bench.put("a.md", "a\nb\nc\nd\n")
    pages = [owner.get(url(bench, "blame", path="a.md", after=after)).text for after in (0, 3)]
    assert [re.findall(r'id="L(\d)"', page) for page in pages] == [["1", "2", "3"], ["4"]]
    assert ["after=3" in page.partition('class="row pager"')[2].partition("</nav>")[0] for page in pages] == [
        True,
        False,
    ]


def test_memory_text_stays_text(bench, owner):
    attack = (
        "<script>alert(1)</script> [x](javascript:alert(1)) ![p](https://example.com/p.png) <img src=x> [n](../n.md)"
    )
    version = bench.commit(
        put("d/<b>.md", f'{attack}\n\n<!-- MEMORY_FIELDS\n{{"<b>": "<script>"}}\n-->'), message=attack
    )
    screens = ["memory", "history", "blame", "diff", "search", "changes", f"changes/{version}", "compare", "phrase"]
    screens += [
        f"changes/{version}/revert",
        "restore",
        "delete",
        "rename",
        "edit",
        "report",
        "audit",
        "files",
        "jump",
        "",
    ]
    for screen, layout in product(screens, ["", "split"]):
        query = {"old": 1, "new": version, "to": 1, "q": "<script>", "name": "<b>", "diff": layout}
        response = owner.get(url(bench, screen, path="d/<b>.md", **query))
        main = response.text.rpartition("<body>")[2].rpartition("</header>")[2]
        assert response.status_code == 200
        assert not re.search('<script|<img|<b>|href="javascript', main), screen
        assert "default-src 'none'" in response["Content-Security-Policy"]
    page = owner.get(url(bench, "memory", path="d/<b>.md", data_version=version)).text
    assert f"memory?data_version={version}&amp;path=n.md" in page


def test_absence_is_explained(bench, owner):
    before = bench.head()
    bench.put("a.md", "x")
    bench.commit(rename("a.md", "b.md"))
    assert "not been created yet" in shown(owner.get(url(bench, "memory", path="a.md", data_version=before)), 404)
    assert "renamed" in shown(owner.get(url(bench, "memory", path="a.md")), 404)
    assert "Nothing was changed" in shown(owner.get(url(bench, "files", data_version="soon")), 422)


def test_a_diff_reveals_what_cannot_be_seen(bench, owner):
    old, new = bench.put("a.md", "a b\nc\n"), bench.put("a.md", "a  b\nc\u200b\r\n")
    page = shown(owner.get(url(bench, "diff", path="a.md", old=old, new=new)))
    assert "·" in page.partition("+added")[2]
    assert "U+200BCR" in page
    assert "identical" in shown(owner.get(url(bench, "diff", path="a.md", old=new, new=new)))


@pytest.mark.parametrize("scope", [{"path": "n/a.md"}, {"prefix": "n/"}, {}], ids=str)
def test_a_restore_runs_only_the_plan_that_was_shown(bench, owner, scope):
    address = url(bench, "restore", to=bench.put("n/a.md", "one"), **scope)
    bench.put("n/a.md", "two")
    stale = plan_of(owner.get(address))
    bench.put("n/a.md", "three")
    fresh = owner.post(address, {"plan": stale, "reason": "typed with care"})
    assert "changed after your preview" in shown(fresh, 409)
    assert "typed with care" in fresh.text
    assert "reason" in shown(owner.post(address, {"plan": plan_of(fresh), "reason": " "}), 422)
    assert bench.read("n/a.md") == "three"
    for _ in range(2):
        owner.post(address, {"plan": plan_of(fresh), "reason": "why"})
    assert bench.past_texts("n/a.md") == ["one", "two", "three", "one"]
    assert bench.history("n/a.md")[0]["source"] == "console"


def test_undoing_a_batch_leaves_other_files_alone(bench, owner):
    bench.commit(put("a.md", "one"), put("b.md", "one"))
    address = url(bench, "restore", undo=bench.put("a.md", "two"))
    plan = plan_of(owner.get(address))
    bench.put("b.md", "two")
    assert "Restored 1 file" in shown(owner.post(address, {"plan": plan, "reason": "why"}, follow=True))
    assert bench.texts() == {"a.md": "one", "b.md": "two"}


def test_a_delete_is_refused_if_the_file_changed_after_the_preview(bench, owner):
    bench.put("a.md", "one")
    bench.save("a.md", "two")
    address = url(bench, "delete", path="a.md")
    assert "Nothing was deleted" in shown(owner.post(address, {"sha256": sha256(b"one"), "reason": "r"}), 409)
    assert "Deleted a.md" in shown(owner.post(address, {"sha256": sha256(b"two"), "reason": "r"}, follow=True))


def test_legacy_files_are_upgraded_from_the_overview(make_bench, owner):
    bench = make_bench({"a.md": "x"})
    assert "1 file without a version" in shown(owner.get(url(bench, "")))
    assert "Upgraded 1 file" in shown(confirm(owner, url(bench, "upgrade")))
    assert bench.parsed("a.md").block


def test_only_a_plain_htmx_request_gets_a_fragment(bench, owner):
    address, htmx = url(bench, "search", q="x"), {"HX-Request": "true"}
    fragment = owner.get(address, headers=htmx)
    assert "<html" not in fragment.text
    assert "HX-Request" in fragment["Vary"]
    assert "<html" in owner.get(address, headers={**htmx, "HX-Boosted": "true"}).text


def test_an_alert_is_one_click_from_its_restore(bench, owner):
    bench.commit(*(put(f"{number}.md", "x") for number in range(23)))
    bench.commit(*(delete(path) for path in bench.listing()))
    overview = owner.get(url(bench, ""))
    assert "23 files were deleted" in shown(overview)
    address = re.search(r'href="([^"]*restore\?alert=\d+)"', overview.text).group(1)
    owner.post(address, {"plan": plan_of(owner.get(address)), "reason": "why"})
    assert len(bench.listing()) == 23
    assert "no open alerts" in shown(owner.get(url(bench, "alerts")))


def test_a_lost_directory_is_written_again_from_the_console(bench, owner):
    bench.put("a.md", "x")
    shutil.rmtree(bench.root)
    bench.post("/scan")
    assert "Restore the directory" in shown(owner.get(url(bench, "alerts")))
    assert "Wrote 1 file again" in shown(confirm(owner, url(bench, "directory")))
    assert bench.live_texts_on_disk() == {"a.md": "x"}


def test_verify_repair_and_a_switch_of_mode(bench, owner):
    bench.put("a.md", "one")
    bench.save("a.md", "two")
    assert "a.mdThe file has changed" in shown(owner.get(url(bench, "verify", deep="true")))
    assert "The store is sound. Repaired 1" in shown(owner.post(url(bench, "verify", deep="true")))
    assert "Lose their history block1 file" in shown(owner.get(url(bench, "mode", mode="observe")))
    confirm(owner, url(bench, "mode", mode="observe"))
    assert bench.on_disk("a.md") == b"two"


def test_pruning_needs_the_stores_name_and_the_plan_that_was_shown(bench, owner):
    old = bench.put("a.md", "one")
    bench.put("a.md", "two")
    address = url(bench, "prune", keep=1)
    form = {"plan": plan_of(owner.get(address)), "reason": "why", "name": bench.name, "apply": 1}
    assert "type the store's name" in shown(owner.post(address, {**form, "name": "other"}), 422)
    assert "changed after your preview" in shown(owner.post(address, {**form, "plan": "stale"}), 409)
    assert bench.read("a.md", old) == "one"
    owner.post(address, form)
    assert "no longer kept" in shown(owner.get(url(bench, "memory", path="a.md", data_version=old)), 410)


def test_an_old_page_of_a_branch_does_not_act_on_its_namesake(bench, owner):
    bench.branch("try")
    bench.put("a.md", "one")
    address = url(bench, "branch", branch="try")
    sync, delete = (inputs_of(owner.get(address), f'value="{act}"') for act in ("sync", "delete"))
    assert owner.post(address, delete).status_code == 302
    bench.branch("try")
    for form in (sync, delete):
        assert "another one now has its name" in shown(owner.post(address, form), 409)
    assert [branch["name"] for branch in ok(bench.get("/branches"))["items"]] == ["try"]


def test_a_short_password_is_refused_in_chinese(owner):
    form = {"old": "correct horse", "new": "x7#q", "again": "x7#q"}
    assert "至少 8 个字符" in error_beside(owner.post("/account", form, headers={"Accept-Language": "zh-CN"}), "new")


def test_the_chart_of_a_year_has_a_bar_for_each_two_weeks(bench, owner):
    bench.commit(put("a.md", "one"), put("b.md", "one"))
    bench.commit(put("a.md", "two"), delete("b.md"))
    response = owner.get(url(bench, "", period="week"))
    assert 'id="bar-26">Two weeks from' in response.text
    assert "2 batches 2 created, 1 updated, 1 deleted" in shown(response)
