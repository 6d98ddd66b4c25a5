import html
import re

from memory.search.embedding.embedder import embedder
from tests.support.api import delete, put
from tests.support.pages import plan_of, shown


def search(owner, bench, code=200, **query):
    response = owner.get(f"/stores/{bench.name}/search", query)
    assert response.status_code == code
    return response.text


def listed(markup):
    return [
        " ".join(re.sub("<[^>]*>", " ", row).split())
        for row in re.findall(r'(?s)<li class="entry hit">.*?</li>', markup)
    ]


def test_filters_narrow_the_hits_and_stay_in_the_form(bench, owner):
    bench.commit(put("a/x.md", "---\nkind: rule\n---\nzebra"), put("a/y.md", "zebra"), put("b/z.md", "zebra"))
    bench.commit(delete("b/z.md"))
    page = search(owner, bench, q="zebras", prefix="a/", field=["kind=rule", ""])
    assert [row.split()[1] for row in listed(page)] == ["a/x.md"]
    assert ("<mark>zebra</mark>" in page, 'value="kind=rule"' in page, 'value="a/"' in page) == (True, True, True)
    assert listed(search(owner, bench, q="zebra", status="deleted"))[0].startswith("1 b/z.md deleted")
    assert "Clear the filters" in search(owner, bench, q="zebra", prefix="b/")
    refused = html.unescape(search(owner, bench, 422, q="zebra", field="=x"))
    assert ("names no field" in refused, 'value="=x"' in refused) == (True, True)


def test_then_stands_beside_now_only_when_asked(bench, owner):
    then = bench.commit(put("a.md", "zebra zebra"), put("b.md", "zebra and more"))
    bench.commit(put("a.md", "horse"), put("c.md", "zebra later"))
    assert "later" not in search(owner, bench, q="zebra", data_version=then)
    past, _, present = search(owner, bench, q="zebra", data_version=then, compare="true").partition('id="now"')
    assert listed(past) == ["1 a.md changed since not listed now zebra zebra", "2 b.md #2 now zebra and more"]
    assert listed(present) == ["1 c.md new since not listed then zebra later", "2 b.md #2 then zebra and more"]
    assert (f"data_version={then}&amp;path=b.md" in past, "memory?path=b.md" in present) == (True, True)


def test_the_page_says_what_is_approximate_behind_or_not_exact(bench, owner, endpoint):
    embedder.load()
    bench.put("a.md", "zebra")
    page = search(owner, bench, q="zebra")
    assert (">approximate<" in page, ">index behind<" in page) == (True, True)
    assert "wait for a vector" in search(owner, bench, 422, q="zebra", exact="true")


def test_history_vectors_are_previewed_and_set(bench, owner):
    bench.put("a.md", "zebra")
    bench.put("a.md", "horse")
    bench.found("horse")
    address = f"/stores/{bench.name}/history-vectors"
    preview = owner.get(address)
    assert "1 replaced passage<" in preview.text
    assert "The store keeps history vectors" in owner.post(address, {"plan": plan_of(preview)}, follow=True).text
    assert "changed after your preview" in shown(owner.post(address, {"plan": plan_of(preview)}), 409)
    assert bench.status()["history_vectors"]


def test_grep_lists_lines_at_any_version_within_the_users_folders(bench, owner, log_in, monkeypatch):
    then = bench.commit(put("a/x.md", "one\n<b>Zebra</b>"), put("b/y.md", "zebras"))
    bench.put("a/x.md", "horse")
    assert listed(search(owner, bench, q="ebra", mode="grep")) == ["b/y.md Line 1 zebras"]
    past = {"q": "^<b>z|s$", "mode": "regex", "data_version": then}
    assert listed(search(owner, bench, **past)) == ["a/x.md Line 2 &lt;b&gt;Zebra&lt;/b&gt;", "b/y.md Line 1 zebras"]
    confined = log_in("viewer", bench.store.id, read_prefixes=["b/"])
    assert listed(search(confined, bench, **past)) == ["b/y.md Line 1 zebras"]
    assert "regular expression is not valid" in search(owner, bench, 422, q="(", mode="regex")
    monkeypatch.setattr("memory.tasks.reads.bulk_reads.GREP_BYTES", 1)
    first = search(owner, bench, q="ebra", mode="grep")
    assert "No line matches so far" in first
    following = html.unescape(re.search(r'href="([^"]*)">More results', first)[1])
    assert listed(owner.get(f"/stores/{bench.name}/search{following}").text)
