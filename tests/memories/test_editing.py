import html
import re

import pytest

from memory.ledger.models import Store
from memory.text.encoding import sha256
from tests.support.api import delete, put, rename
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


def save_again(owner, bench, editor, **more):
    return save(owner, bench, field_of(editor, "base"), typed_in(editor), path=field_of(editor, "path"), **more)


@pytest.mark.parametrize(
    ("start", "theirs", "mine"),
    [
        ("a\n", "a\ntheirs\n", "a\nmine\n"),
        ("a", "a\ntheirs", "a\nmine"),
        ("---\nn: 1\n---\na\n", "---\nn: 1\nt: 2\n---\na\n", "---\nn: 1\nm: 3\n---\na\n"),
    ],
)
def test_two_additions_at_one_place_are_merged_as_the_api_merges_them(bench, owner, start, theirs, mine):
    base = bench.commit(put("a.md", start), put("api.md", start))
    bench.commit(put("a.md", theirs), put("api.md", theirs))
    bench.commit(put("api.md", mine, src_version=base))
    editor = save(owner, bench, base, mine)
    assert "both sets of changes" in shown(editor, 409)
    save_again(owner, bench, editor)
    assert bench.read("a.md") == bench.read("api.md")


@pytest.mark.parametrize("end", ["\n", ""])
def test_both_texts_of_an_overlap_can_be_kept_with_what_was_typed_since(bench, owner, end):
    base = bench.put("a.md", f"a\nb\nc\nd\ne{end}")
    bench.put("a.md", f"A\nb\nc\nd\ntheirs{end}")
    editor = save(owner, bench, base, f"a\nb\nc\nd\nmine{end}")
    retyped = typed_in(editor).replace("c", "C")
    both = save(owner, bench, field_of(editor, "base"), retyped, keep_both=field_of(editor, "keep_both"))
    assert bench.read("a.md") == f"A\nb\nc\nd\ntheirs{end}"
    save_again(owner, bench, both)
    assert bench.read("a.md") == f"A\nb\nC\nd\ntheirs\nmine{end}"


@pytest.mark.parametrize("newcomer", [{}, {"a.md": "other\n"}, {"a.md": "a\n"}], ids=str)
def test_an_edit_follows_a_memory_that_was_renamed(either_bench, owner, newcomer):
    bench = either_bench
    base = bench.put("a.md", "a\n")
    bench.commit(rename("a.md", "d/b.md"))
    for path, text in newcomer.items():
        bench.put(path, text)
    saved = save(owner, bench, base, "a\nmine\n")
    assert "Saved d/b.md" in shown(owner.get(saved.url))
    assert bench.texts() == {"d/b.md": "a\nmine\n"} | newcomer


def test_an_edit_follows_a_move_on_disk_that_is_not_yet_recorded(either_bench, owner):
    base = either_bench.put("a.md", "a\n")
    (either_bench.root / "a.md").rename(either_bench.root / "b.md")
    save(owner, either_bench, base, "a\nmine\n")
    assert either_bench.texts() == {"b.md": "a\nmine\n"}


def test_an_edit_is_merged_into_a_memory_that_was_renamed_and_edited(bench, owner):
    base = bench.put("a.md", "a\n")
    bench.commit(rename("a.md", "b.md"))
    bench.put("b.md", "a\ntheirs\n")
    editor = save(owner, bench, base, "a\nmine\n")
    assert "It was renamed to b.md" in shown(editor, 409)
    save_again(owner, bench, editor)
    assert bench.texts() == {"b.md": "a\ntheirs\nmine\n"}


def test_an_edit_follows_a_rename_on_a_branch(bench, owner):
    base = bench.put("a.md", "a\n")
    branch = bench.branch("try")
    branch.commit(rename("a.md", "b.md"))
    owner.post(url(bench, "edit", branch="try"), {"path": "a.md", "base": base, "text": "mine", "reason": "why"})
    assert branch.texts() == {"b.md": "mine"}
    assert bench.texts() == {"a.md": "a\n"}


def test_an_edit_that_follows_a_memory_to_a_protected_path_is_held(make_bench, owner):
    bench = make_bench()
    base = bench.put("a.md", "a\n")
    bench.commit(rename("a.md", "rules/a.md"))
    Store.objects.update(protected_paths=["rules/"])
    assert "/reviews/" in save(owner, bench, base, "mine").url
    assert bench.texts() == {"rules/a.md": "a\n"}


def test_typed_text_survives_every_refusal(bench, owner):
    base = bench.commit(put("a.md", "a"), put("taken.md", "x"))
    bench.commit(delete("a.md"))
    for response, status, cause in [
        (save(owner, bench, base, "mine"), 409, "was deleted while you typed"),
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
    assert "changed after your preview" in shown(fresh, 409)
    form = {"plan": plan_of(fresh), "reason": "why"}
    assert "Files with a conflict: 1" in shown(owner.post(address, form), 409)
    for _ in range(2):
        owner.post(address, form | {"skip_conflicts": "on"})
    assert (bench.past_texts("a.md"), bench.read("b.md")) == (["1", "2", "1"], "3")


def test_an_error_in_a_field_keeps_the_version_that_the_edit_started_from(bench, owner):
    base = bench.put("a.md", "one\n")
    bench.put("a.md", "theirs\n")
    form = {"path": "a.md", "base": base, "text": "mine", "reason": "a\0b"}
    refused = owner.post(url(bench, "edit", path="a.md"), form)
    assert (refused.status_code, field_of(refused, "base"), typed_in(refused)) == (422, str(base), "mine")
