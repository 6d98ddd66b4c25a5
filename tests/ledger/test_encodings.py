import pytest

from memory.search.index import labels
from memory.search.models import Passage
from memory.text.encoding import decode
from tests.support.api import ok, refusal
from tests.support.pages import shown, url

ARABIC = "يحب المستخدم القهوة"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# 偏好\n用户喜欢喝绿茶，不喜欢咖啡。\n", "gb18030"),
        ("会议改到周三", "gb18030"),
        ("喜欢猫", "gb18030"),
        ("使用者喜歡綠茶\n", "big5"),
        ("圖書館", "big5"),
        ("会議は水曜日", "cp932"),
        ("회의는 수요일", "cp949"),
        ("Prefers a fenêtre seat", "cp1252"),
        ("Привет", "cp1251"),
    ],
)
def test_a_short_text_is_read_in_its_own_language(text, encoding):
    assert decode(text.encode(encoding)).text == text


def test_the_list_settles_a_text_that_fits_several_encodings():
    assert decode("笔记".encode("gb18030"), ["gbk"]) == ("笔记", "gb18030")


def test_a_byte_order_mark_counts_whatever_the_list():
    assert decode("笔记".encode("utf-16"), ["big5"]) == ("笔记", "utf-16")


@pytest.fixture
def first(bench):
    """The first of two versions in an encoding that the default list lacks, both indexed."""
    bench.save("a.md", f"---\nname: {ARABIC}\n---\n{ARABIC}\n".encode("cp1256"))
    first = bench.scan()
    bench.save("a.md", f"---\nname: {ARABIC}\n---\n{ARABIC}\nالشاي\n".encode("cp1256"))
    bench.scan()
    assert bench.found("القهوة") == []
    return first


def test_a_changed_list_reaches_the_status_and_the_index_at_every_version(bench, first):
    head = bench.head()
    assert ok(bench.post("/settings", encodings=["Windows-1256"]))["encodings"] == ["windows-1256"]
    assert "read as cp1256" in bench.problems()["a.md"]
    assert [bench.found("الشاي", version) for version in (first, head)] == [[], ["a.md"]]
    assert bench.found("القهوة", first, field=f"name={ARABIC}") == ["a.md"]
    assert all(
        ARABIC in text for text in Passage.objects.exclude(text=f"{labels.MARK}a.md\n").values_list("text", flat=True)
    )
    bench.put("a.md", "plain")
    assert (bench.found("القهوة"), bench.found("القهوة", head)) == ([], ["a.md"])


def test_a_changed_list_is_audited(bench):
    ok(bench.post("/settings", encodings=["big5"], max_block_bytes=5000))
    [entry] = bench.all("/audit", action="store.set")
    assert entry["details"]["settings"] == {"encodings": ["big5"], "max_block_bytes": 5000}


def test_an_empty_list_sets_the_default(bench):
    default = ok(bench.get("/settings"))["encodings"]
    ok(bench.post("/settings", encodings=["big5"]))
    assert ok(bench.post("/settings", encodings=[]))["encodings"] == default


@pytest.mark.parametrize("name", ["klingon", "rot13", "", "a\0"])
def test_an_unknown_encoding_is_refused(bench, name):
    assert refusal(bench.post("/settings", encodings=[name])) == (422, "invalid_input")


def test_the_console_sets_both_and_keeps_what_was_typed_after_an_error(bench, owner):
    form = {"patterns": "*.md", "encodings": "gbk\r\nbig5", "max_block_bytes": "5 MB"}
    refused = owner.post(url(bench, "settings"), form)
    assert "Enter a whole number" in shown(refused, 422)
    assert 'value="5 MB"' in refused.text
    owner.post(url(bench, "settings"), form | {"max_block_bytes": "5000"})
    assert (bench.store.encodings, bench.store.max_block_bytes) == (["gbk", "big5"], 5000)


def test_every_screen_and_answer_reads_a_text_in_the_stores_encoding(bench, first, owner):
    ok(bench.post("/settings", encodings=["cp1256"]))
    pages = [url(bench, screen, path="a.md") for screen in ("memory", "edit", "delete")]
    pages.append(url(bench, "diff", path="a.md", old=first, new=bench.head()))
    assert [page for page in pages if ARABIC not in shown(owner.get(page))] == []
    assert ok(bench.get("/memory", path="a.md"))["fields"] == {"name": ARABIC}
    assert ARABIC in ok(bench.get("/search", q="القهوة"))["items"][0]["snippet"]
