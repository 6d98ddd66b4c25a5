from hypothesis import given
from hypothesis import strategies as st

from memory.text.comparison import FieldChange, compare
from memory.text.terms import mark_matches, query_terms, text_terms


def lines(old, new):
    return [line for section in compare(old.encode(), new.encode()).sections for line in section.lines]


def marked(old, new):
    return [span.text for line in lines(old, new) for span in line.spans if span.changed]


def test_latin_is_compared_by_word_chinese_by_character_and_emoji_whole():
    assert marked("the quick fox", "the quiet fox") == ["quick", "quiet"]
    assert marked("飞机选靠窗的座位", "飞机选靠过道的座位") == ["窗", "过道"]
    assert marked("a 👩‍💻 b", "a 👩‍🚀 b") == ["👩‍💻", "👩‍🚀"]


def test_a_changed_word_keeps_its_marks():
    assert marked("मेरी किताब यहाँ", "मेरी किताबें यहाँ") == ["किताब", "किताबें"]
    assert marked("cafe\u0301 שָׁלוֹם", "cafe\u0301 שָׁלֵם") == ["שָׁלוֹם", "שָׁלֵם"]
    assert marked("ชอบดื่มกาแฟ", "ชอบดื่มน้ำ") == ["กาแฟ", "น้ำ"]
    assert marked("in C++ 🇩🇪🇫🇷", "in C++ 🇩🇪🇫🇮") == ["🇫🇷", "🇫🇮"]
    assert marked("in C++", "in C#") == ["C++", "C#"]


texts = st.lists(st.sampled_from(["a", "b ", "\n", "\r\n", "忆", "same\n" * 8]), max_size=20).map("".join)


@given(texts, texts)
def test_a_diff_holds_both_texts_whole(old, new):
    if old != new:
        assert "".join(line.text for line in lines(old, new) if line.kind != "added") == old
        assert "".join(line.text for line in lines(old, new) if line.kind != "removed") == new


def test_a_line_added_before_the_fields_is_the_only_change():
    fields = "\n\n<!-- MEMORY_FIELDS\n{}\n-->"
    assert [(line.kind, line.text) for line in lines(f"a{fields}", f"a\nb{fields}")] == [
        ("same", "a\n"),
        ("added", "b\n"),
    ]


def test_fields_are_compared_by_key():
    old, new = (f"b\n\n<!-- MEMORY_FIELDS\n{fields}\n-->".encode() for fields in ('{"a":1,"b":2}', '{"b":2,"c":"x"}'))
    comparison = compare(old, new)
    assert comparison.fields == [FieldChange("a", "1", None), FieldChange("c", None, '"x"')]
    assert comparison.sections == []


def test_terms_ignore_case_width_and_inflection():
    assert query_terms("ＤＯＤＧＩＮＧ") == text_terms("dodged")
    assert mark_matches("He dodged 成语接龙", "dodging 成语") == [
        ("He ", False),
        ("dodged", True),
        (" ", False),
        ("成语", True),
        ("接龙", False),
    ]


@given(st.text(st.sampled_from(" \n\x1f\xa0\u3000\u0301\u3099a_.Σ成かㄱ") | st.characters(codec="utf-8")))
def test_the_terms_of_a_text_are_those_of_its_words(text):
    assert text_terms(text) == [term for word in text.split() for term in text_terms(word)]
