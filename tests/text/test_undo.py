"""Undoing edits of a text. A version that starts with ! is undone."""

import pytest

from memory.text.merge.undo import Version, undo_edits
from tests.support.fields import with_fields


def undo(*texts):
    return undo_edits(Version(text.removeprefix("!"), undone=text.startswith("!")) for text in texts)


@pytest.mark.parametrize(
    ("texts", "left"),
    [
        (["a\n", "!a\nbad\n", "a\nbad\nb\n"], "a\nb\n"),
        (["a", "!a\nbad", "a\nbad\nb"], "a\nb"),
        (["a", "!a\nbad\n"], "a"),
        (["a\nb\nc\n", "!a\nc\n", "z\na\nc\nd\n"], "z\na\nb\nc\nd\n"),
        (["a\nb\n", "!a\n", "b\na\n"], "b\na\n"),
        (["a\nb\nc\n", "!a\nbad\nb\nc\n", "a\nb\nc\nbad\n"], "a\nb\nc\n"),
        (["a\nb\nc\n", "!b\nc\na\n", "b\nc\na, reworded\nd\n"], "a, reworded\nb\nc\nd\n"),
        (["a\nb\n", "!b\na\n", "b\na\nc\n"], "a\nb\nc\n"),
        (["price 1\n", "!price 2\n", "price 1\nmore\n"], "price 1\nmore\n"),
        (["a\nprice 1\n", "!a\nprice 2\n", "a\r\nprice 2\r\n"], "a\r\nprice 1\r\n"),
        (["a\n", "!a\nbad\n", "a\n", "a\nbad\nb\n"], "a\nb\n"),
        (["a\n", "!a\nbad\n", "a\nbad\nb\n", "!a\nbad\nb\nworse\n", "a\nbad\nb\nworse\nc\n"], "a\nb\nc\n"),
        (["a\nb\n", "!a\n", "a\r\nc\r\n"], "a\r\nb\r\nc\r\n"),
        (["a\nb\n", "!a\n", "a, reworded\nc\n"], "a, reworded\nb\nc\n"),
        (["a\n\nb\n", "!a\n", "a\n\nb\nc\n"], "a\n\nb\nc\n"),
        (["a\n\nb\n", "!a\nb\n", "a\n\nb\n"], "a\n\nb\n"),
        (["a\n\nb\n", "!a\nbad\n\n\nb\n", "a\n\nb\n"], "a\n\nb\n"),
        (["a\nok\nb\nok\n", "!a\nb\n", "a\nok\nb\nok\n"], "a\nok\nb\nok\n"),
        (["ok\na\n", "!ok\na\nok\n", "ok\na\n", "ok\na\nb\nok\n"], "ok\na\nb\nok\n"),
        (
            ["fact 1\n", "!fact 1\nfact 2\n", "fact 2\nfact 3\nfact 4\n", "fact 3\nfact 4\nfact 5\n"],
            "fact 3\nfact 4\nfact 5\n",
        ),
        (["!---\nname: n\n---\nbad\n", "---\nname: n\nk: 1\n---\nbad\nb\n"], "---\nk: 1\n---\nb\n"),
        (
            ["---\ntags:\n- a\n---\n", "!---\ntags:\n- a\n- bad\n---\n", "---\ntags:\n- a\n- bad\n- c\n---\n"],
            "---\ntags:\n- a\n- c\n---\n",
        ),
    ],
)
def test_only_the_undone_edits_go(texts, left):
    result = undo(*texts)
    assert result.text == left
    assert result.overlaps == []


@pytest.mark.parametrize(
    ("later", "left"),
    [
        ("start\nThey sit in York these days.\none\ntwo\n", "start\none\ntwo\n"),
        ("start\nzero\nThe office is in York now.\none\ntwo\n", "start\nzero\none\ntwo\n"),
        ("start\none\ntwo\nThe office is in York now.\n", "start\none\ntwo\n"),
        ("start\nThe office\nis in York.\none\ntwo\n", "start\none\ntwo\n"),
        ("start\n办公室在约克。\none\ntwo\n", "start\none\ntwo\n"),
    ],
    ids=["in place", "beside a new line", "and moved", "and split", "and translated"],
)
def test_a_bad_line_is_followed_when_it_is_reworded(later, left):
    result = undo("start\n", "!start\nThe office is in York.\n", "start\nThe office is in York.\none\ntwo\n", later)
    assert result.text == left
    assert {overlap.base for overlap in result.overlaps} == {"The office is in York.\n"}


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
@pytest.mark.parametrize(
    ("bad", "reworded", "new"),
    [
        ("fact 12\n", "fact 12 (checked)\n", "fact 13\n"),
        ("- Bob lives in York.\n", "- Bob's home is the city of York.\n", "- Ada lives in Paris.\n"),
        ("Rooms: 2\n", "Rooms: 3\n", "Floors: 2\n"),
        ("Ada lives in York.\n", "Ada lives in Leeds.\n", "Bob works in York.\n"),
        ("用户住在北京。\n", "用户住在北京市朝阳区的一套公寓里。\n", "用户住在上海。\n"),
    ],
)
def test_a_new_line_that_looks_like_a_bad_one_is_not_taken_for_its_rewording(bad, reworded, new, order):
    assert undo("a\n", f"!a\n{bad}", "a\n" + "".join([new, reworded][::order])).text == f"a\n{new}"


@pytest.mark.parametrize(
    "texts",
    [
        ["x\ny\n", "!x\ny\nThe office is in York.\n", "The office is in York, near the station and the river.\nx\ny\n"],
        ["x\ny\n", "!x\ny\nThe office is in York.\n", "York is where the office is.\nx\ny\n"],
        ["Likes tea.\n", "!Likes tea.\nVegan.\n", "Likes tea. Vegan.\n"],
        ["用户喜欢绿茶。\n", "!用户喜欢绿茶。\n住在北京。\n", "用户喜欢绿茶。住在北京。\n"],
        ["Likes tea.\nx\n", "!Likes tea.\nx\nLives in York.\n", "Likes tea. Lives in York.\nx\n"],
        ["Likes tea.\n", "!Likes tea. Vegan.\n", "Likes tea.\nVegan.\n"],
        ["Likes tea.\n", "!Likes tea. Works in the York office.\n", "Likes tea.\nWorks in the York office.\n"],
        [
            "Likes green tea.\nHas two black cats.\n",
            "!Likes green tea.\nThe office is in York.\nHas two black cats.\n",
            "Likes green tea. The office\nis in York. Has two black cats.\n",
        ],
    ],
    ids=[
        "moved and longer",
        "moved and turned",
        "joined",
        "Chinese",
        "joined from afar",
        "split",
        "split long",
        "rewrapped",
    ],
)
def test_bad_words_are_followed_into_other_lines(texts):
    result = undo(*texts)
    assert result.text == texts[0]
    assert result.overlaps


def test_a_line_that_gets_the_value_which_a_bad_one_had_stays():
    result = undo("Floors: 1\n", "!Floors: 1\nRooms: 2\n", "Floors: 2\nRooms: 3\n")
    assert result.text == "Floors: 2\n"


def test_a_second_undo_changes_nothing():
    versions = [Version("# T\n\none\ntwo\n\n## B\nthree\n"), Version("# T\n\n\n## B\nthree\ntwo\n\nbad\n", undone=True)]
    versions.append(Version(undo_edits(versions).text, restoring=True))
    assert undo_edits(versions).text == versions[0].text


@pytest.mark.parametrize("clean", ["It has a lift.", "It has a lift, a canteen and a roof garden."])
def test_a_clean_line_that_was_joined_with_a_bad_one_stays(clean):
    result = undo(f"{clean}\n", f"!{clean}\nThe office is in York.\n", f"{clean} The office is in York.\n")
    assert result.text == f"{clean}\n"
    assert result.overlaps


@pytest.mark.parametrize("indent", [None, 2])
def test_fields_are_undone_by_key_and_stay_in_their_place(indent):
    result = undo(
        with_fields("a\n", indent, n=1),
        "!" + with_fields("a\nbad\n", indent, n=1, bad=1),
        with_fields("a\nbad\nb\n", indent, n=2, bad=1, later=1) + "appended\n",
    )
    assert result.text == with_fields("a\nb\n", indent, n=2, later=1) + "appended\n"
    assert result.overlaps == []
