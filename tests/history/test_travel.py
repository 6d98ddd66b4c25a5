import html
import re
from urllib.parse import parse_qs, urlsplit

from memory.text import versions
from tests.support.api import ok, put
from tests.support.pages import shown, url


def test_a_time_a_version_a_tag_and_a_position_all_lead_back_to_the_same_page(bench, owner):
    first = bench.put("a.md", "one")
    head = bench.put("a.md", "two")
    ok(bench.post("/tags", name="2026-01-01", data_version=first))
    owner.cookies["pastview_browser_zone"] = "Asia%2FShanghai"
    local_time = versions.to_iso(first + 8 * 3_600_000).removesuffix("Z")
    origin = url(bench, "memory", path="a.md", data_version=5)
    for choice in ({"time": local_time}, {"to": local_time}, {"to": first}, {"to": "2026-01-01"}, {"position": 2}):
        assert owner.get(url(bench, "travel", next=origin, **choice)).url == url(
            bench, "memory", data_version=first, path="a.md"
        )
    for choice in ({"tag": "2026-01-01"}, {"at": versions.to_iso(first)}):
        assert owner.get(url(bench, "files", **choice)).url == url(bench, "files", data_version=first)
    for future in ({"time": "2999-01-01"}, {"to": 10**15}):
        assert owner.get(url(bench, "travel", next=origin, **future)).url == url(
            bench, "memory", data_version=head, path="a.md"
        )
    for elsewhere in ("//example.com/", "/stores/other/files", url(bench, "edit"), "/logout"):
        assert owner.get(url(bench, "travel", next=elsewhere, to=first)).url == url(bench, "", data_version=first)
    refused = owner.get(url(bench, "travel", to="unknown"))
    assert ("no tag named 'unknown'" in shown(refused, 404), 'value="unknown"' in refused.text) == (True, True)


def test_every_section_stays_in_the_past_and_offers_no_write(bench, owner):
    then = bench.put("d/a.md", "zebra")
    later = bench.commit(put("d/a.md", "horse"), put("later.md", "zebra"), message="afterwards")
    for screen in ("", "files", "memory", "history", "blame", "changes", "search", "phrase", "report", "audit", "tags"):
        response = owner.get(url(bench, screen, data_version=then, path="d/a.md", q="zebra"))
        text = shown(response)
        assert "Viewing the store as of" in text
        assert not any(word in text for word in ("horse", "later.md")), screen
        # A report also says who changed things since.
        assert ("afterwards" in text) == (screen == "report")
        assert not re.search(r'/(edit|rename|delete)\?|method="post"', response.text.partition("<main")[2]), screen
        tabs = dict(re.findall(r'href="([^"]*)" id="(\w+)-tab"', response.text))
        pinned = {name for link, name in tabs.items() if parse_qs(urlsplit(html.unescape(link)).query)}
        assert pinned == {"overview", "digest", "files", "changes", "search", "tasks", "audit"}
    assert "came after the version" in shown(owner.get(url(bench, f"changes/{later}", data_version=then)))


def test_times_follow_the_viewers_zone_and_words_the_viewers_language(bench, owner):
    address, chinese = url(bench, "files", data_version=0), {"Accept-Language": "zh-CN,zh;q=0.9"}
    assert "1970-01-01 00:00:00 UTC 0" in shown(owner.get(address))
    owner.cookies["pastview_browser_zone"] = "America%2FSt_Johns"
    assert "1969-12-31 20:30:00 UTC-3:30" in shown(owner.get(address))
    owner.post("/preferences", {"zone": "Asia/Shanghai"})
    assert "正在查看 1970-01-01 08:00:00 UTC+8 的记忆库" in shown(owner.get(address, headers=chinese))
    assert "没有名为 't' 的标签" in shown(owner.get(url(bench, "files", tag="t"), headers=chinese), 404)
    assert "no tag named" in bench.http.get(f"{bench.base}/status?tag=t", headers=bench.headers | chinese).text
    assert owner.post("/preferences", {"language": "en", "next": "//example.com"}).url == "/"
    assert "Viewing the store" in shown(owner.get(address, headers=chinese))
    assert owner.post("/preferences", {"zone": "Mars/Olympus"}).status_code == 422
    owner.cookies["pastview_zone"] = "../../etc/passwd"
    assert "UTC-3:30" in shown(owner.get(address))


def test_what_a_user_wrote_is_never_translated(bench, owner):
    version = bench.commit(put("Files.md", "Settings"), message="Overview")
    page = owner.get(url(bench, f"changes/{version}"), headers={"Accept-Language": "zh-CN"})
    assert ("<h1>Overview</h1>" in page.text, "Settings" in page.text, 'lang="zh-Hans"' in page.text) == (
        True,
        True,
        True,
    )


def test_the_tree_opens_at_the_file_however_long_its_folder_is(bench, owner, monkeypatch):
    monkeypatch.setattr("console.web.memories.files.PAGE_SIZE", 2)
    bench.commit(*(put(f"{folder}/{name}.md", "x") for folder in "abcde" for name in ("1", "2", "3", "sub/4")))
    tree = owner.get(url(bench, "memory", path="c/3.md")).text.partition('class="tree"')[2].partition("</nav>")[0]
    names = " ".join(re.sub("<[^>]*>", " ", tree.partition("<ul>")[2]).split())
    assert names == "Earlier names… c sub Open the folder Earlier names… 3.md d Open the folder More…"


def test_a_shown_time_leads_to_its_batch_and_links_reach_headings(bench, owner):
    version = bench.put("a.md", "# Main\n\n## 第 2 节\n\n[here](#main) [there](b.md#Two-words)")
    shown_time = f"{versions.to_time(version):%Y-%m-%dT%H:%M:%S}"
    address = owner.get(url(bench, "travel", time=shown_time, next=url(bench, "memory", path="a.md"))).url
    html = owner.get(address).text
    for part in ('id="heading-main"', 'id="heading-第-2-节"', 'href="#heading-main"', 'b.md#heading-two-words"'):
        assert part in html
