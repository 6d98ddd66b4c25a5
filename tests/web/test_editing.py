import html
import re

from memory.text.encoding import sha256
from tests.support.api import delete, put
from tests.support.pages import field_of, plan_of, shown, url


def typed_in(response):
    return html.unescape(re.search(r"(?s)<textarea[^>]*>\n(.*)</textarea>", response.text).group(1))


def save(owner, bench, base, text, path="a.md", **more):
    form = {"path": path, "base": base or "", "text": text.replace("\n", "\r\n"), "reason": "why"}
    return owner.post(url(bench, "edit"), form | more)


def test_an_edit_changes_only_the_typed_line_and_is_saved_once(either_bench, owner):
    bench = either_bench
    base = bench.put("a.md", "\ufeff\na\0\r\nb\nc")
    assert typed_in(owner.get(url(bench, "edit", path="a.md"))) == "\ufeff\na\0\r\nb\nc"
    edited = "\ufeff\na\ufffd\nB\nc"
    assert "What saving changes" in shown(save(owner, bench, base, edited, preview="true"))
    assert "nothing to save" in shown(save(owner, bench, base, edited.lower()), 422)
    assert bench.head() == base
    assert save(owner, bench, base, edited).url == save(owner, bench, base, edited).url
    assert bench.past_texts("a.md")[1:] == ["\ufeff\na\0\r\nB\nc"]


def test_an_edit_that_was_overtaken_is_merged_and_shown_before_anything_is_saved(bench, owner):
    base = bench.put("a.md", "a\nb\nc\n")
    bench.save("a.md", "a\nb\ntheirs\n")
    merged = save(owner, bench, base, "mine\nb\nc\n")
    assert "both sets of changes" in shown(merged, 409)
    assert (typed_in(merged), bench.read("a.md")) == ("mine\nb\ntheirs\n", "a\nb\ntheirs\n")
    bench.put("a.md", "also theirs\nb\ntheirs\nd\n")
    clashing = save(owner, bench, field_of(merged, "base"), typed_in(merged))
    assert "Theirsalso theirs Yoursmine" in shown(clashing, 409)
    save(owner, bench, field_of(clashing, "base"), typed_in(clashing))
    assert bench.read("a.md") == "mine\nb\ntheirs\nd\n"


def test_typed_text_survives_every_refusal(bench, owner):
    base = bench.commit(put("a.md", "a"), put("taken.md", "x"))
    bench.commit(delete("a.md"))
    for response, status, cause in [
        (save(owner, bench, base, "mine"), 409, "deleted or renamed"),
        (save(owner, bench, None, "mine", path="taken.md"), 409, "already exists"),
        (save(owner, bench, None, "mine", path="../x.md"), 422, "'..'"),
        (save(owner, bench, None, "mine", path="x.exe"), 422, "does not match *.md"),
        (save(owner, bench, None, "mine", reason=" "), 422, "Give a reason"),
    ]:
        assert (cause in shown(response, status), typed_in(response)) == (True, "mine")
    assert bench.texts() == {"taken.md": "x"}


def test_a_file_in_another_encoding_is_converted_with_a_warning(bench, owner):
    text = "用户喜欢靠窗的座位，并且对花生过敏。\n" * 3
    bench.save("a.md", text.encode("gb18030"))
    base = bench.scan()
    editor = owner.get(url(bench, "edit", path="a.md"))
    assert "Saving converts it" in shown(editor)
    save(owner, bench, base, typed_in(editor) + "新")
    assert (bench.raw("a.md"), bench.raw("a.md", base)) == (f"{text}新".encode(), text.encode("gb18030"))


def test_a_rename_keeps_the_history_and_refuses_a_taken_path(bench, owner):
    bench.commit(put("a.md", "a"), put("b.md", "b"))
    address, form = url(bench, "rename", path="a.md"), {"sha256": sha256(b"a"), "reason": "why"}
    assert "which exists" in shown(owner.post(address, form | {"to": "b.md"}), 409)
    assert "Renamed a.md to d/c.md" in shown(owner.post(address, form | {"to": "d/c.md"}, follow=True))
    assert bench.ops("d/c.md") == ["update", "create"]


def test_a_revert_runs_only_the_plan_that_was_shown_with_its_conflicts_acknowledged(bench, owner):
    bench.commit(put("a.md", "1"), put("b.md", "1\n"))
    address = url(bench, f"changes/{bench.commit(put('a.md', '2'), put('b.md', '2'))}/revert")
    stale = plan_of(owner.get(address))
    bench.put("b.md", "3")
    fresh = owner.post(address, {"plan": stale, "reason": "why"})
    assert "nothing was reverted" in shown(fresh, 409)
    form = {"plan": plan_of(fresh), "reason": "why"}
    assert "Files with a conflict: 1" in shown(owner.post(address, form), 409)
    for _ in range(2):
        owner.post(address, form | {"skip_conflicts": "on"})
    assert (bench.past_texts("a.md"), bench.read("b.md")) == (["1", "2", "1"], "3")
