import codecs
import html
import json
import random
import unicodedata
from urllib.parse import quote, urlencode

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from memory.text.phrases.finder import Phrase
from memory.text.phrases.redaction import Redaction

SECRET = 'l\'été "à" Zürich/海港 & 🔑 C:\\new 100%'
ESCAPES = {
    "JSON": lambda text: json.dumps(text),
    "JSON with escaped slashes": lambda text: json.dumps(text).replace("/", "\\/"),
    "JSON in JSON": lambda text: json.dumps(json.dumps(text)),
    "YAML in double quotes": lambda text: yaml.safe_dump(text, default_style='"', width=1000),
    "YAML in single quotes": lambda text: yaml.safe_dump(text, default_style="'", allow_unicode=True),
    "percent": lambda text: quote(text, safe=""),
    "percent twice": lambda text: quote(quote(text, safe=""), safe=""),
    "query": lambda text: f"https://example.org/?{urlencode({'q': text})}",
    "HTML": html.escape,
}


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
def test_an_escaped_phrase_is_replaced_and_the_text_around_it_stays(escape, form):
    text = escape(f"so {unicodedata.normalize(form, SECRET)} ça")
    assert Redaction(SECRET).without(text) == escape("so FORGOTTEN ça")


def test_a_phrase_is_found_across_the_folded_lines_of_yaml():
    folded = yaml.safe_dump(f"so {SECRET} ça", default_style='"', width=20)
    assert yaml.safe_load(Redaction(SECRET).without(folded)) == "so FORGOTTEN ça"


@pytest.mark.parametrize("word", ["fenêtre", "Việt", "한국어", "がっこう", "ЙОД"])
@pytest.mark.parametrize(("typed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_either_normal_form_finds_the_other(word, typed, stored):
    text = unicodedata.normalize(stored, f"é {word} é")
    redaction = Redaction(unicodedata.normalize(typed, word.lower()))
    assert redaction.without(text) == unicodedata.normalize(stored, "é FORGOTTEN é")


@pytest.mark.parametrize(("phrase", "text"), [("cafe", "cafe\u0301"), ("하하", "하한"), ("1 2", "1+2")])
def test_a_part_of_another_character_or_a_sum_is_no_match(phrase, text):
    assert Phrase(phrase).spans(unicodedata.normalize("NFD", text)) == []


@pytest.mark.parametrize(
    ("encoding", "text", "phrase"),
    [
        ("gbk", "# 偏好\n用户{}，不喜欢咖啡。\n", "喜欢喝绿茶"),
        ("gbk", "密码是{}。\n", "hunter2"),
        ("big5", "使用者{}，許功蓋。\n", "喜歡綠茶"),
        ("shift_jis", "表示は{}です。\n", "東京都"),
        ("euc_jp", "表示は{}です。\n", "東京都"),
        ("euc_kr", "사용자는 {} 좋아한다\n", "녹차를"),
        ("cp1252", "“{}” für alle\n", "fenêtre"),
        ("cp1252", "¿{} está?\n", "donde"),
        ("cp1250", "Žije v {}.\n", "Třebíči"),
        ("cp1251", "Его зовут {}.\n", "Иван"),
        ("koi8_r", "Его зовут {}.\n", "Иван"),
        ("cp1253", "Το {} του\n", "όνομα"),
        ("utf-16", "用户{}。\n", "绿茶"),
        ("utf-16-le", "key {}\n", "hunter2"),
        ("utf-16-be", "🔑 {}\n", "hunter2"),
        ("utf-16-le", "用户{}咖啡", "喜欢喝绿茶"),
        ("utf-32", "key {}\n", "hunter2"),
    ],
)
def test_a_text_loses_the_phrase_and_keeps_its_encoding(encoding, text, phrase):
    redacted = Redaction(phrase.upper()).without(text.format(phrase).encode(encoding))
    assert redacted == text.format("FORGOTTEN").encode(encoding)


@pytest.mark.parametrize("first", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("phrase", ["hunter2", "喜欢喝绿茶"])
def test_text_that_a_shell_appended_in_utf8_is_found_too(first, phrase):
    def mixed(word):
        return f"用户{word}。\n".encode(first) + f"密码是{word}\n".encode()

    assert Redaction(phrase).without(mixed(phrase)) == mixed("FORGOTTEN")


@pytest.mark.parametrize("start", [b"odd", b"even"])
def test_text_that_powershell_appended_in_utf16_is_found(start):
    assert Redaction("绿茶").without(start + "绿茶\r\n".encode("utf-16-le")) == start + "FORGOTTEN\r\n".encode(
        "utf-16-le"
    )


GBK = "用户喜欢喝咖啡。\n".encode("gbk")
UTF16 = "用户喜欢喝咖啡。\n".encode("utf-16-le")


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        pytest.param(GBK, GBK[5:11].decode("gbk"), id="halves of GBK characters"),
        pytest.param(GBK, GBK[2:4].decode("cp1251"), id="one GBK character as two Cyrillic letters"),
        pytest.param("カメラアpple\n".encode("shift_jis"), "Apple", id="the second byte of a Shift JIS character"),
        pytest.param("我的成功bin\n".encode("big5"), "\\bin", id="the second byte of a Big5 character"),
        pytest.param(codecs.BOM_UTF16_LE + UTF16, UTF16[1:7].decode("utf-16-le"), id="halves of UTF-16 characters"),
        pytest.param(codecs.BOM_UTF16_LE + UTF16, UTF16[:2].decode(), id="one UTF-16 character as ASCII"),
        pytest.param(UTF16, UTF16[1:7].decode("utf-16-le"), id="the same without a byte order mark"),
        pytest.param("你好\n".encode(), "你好".encode().decode("gbk"), id="UTF-8 as GBK"),
        pytest.param(b"secret\n", b"secret".decode("utf-16-le"), id="ASCII as UTF-16"),
    ],
)
def test_bytes_that_spell_the_phrase_by_chance_are_left(data, phrase):
    assert not Redaction(phrase).is_in(data)


def test_a_match_has_its_line_even_if_the_text_is_displayed_wrongly():
    data = "# 偏好\n用户喜欢喝绿茶。\n".encode("gbk")
    assert Phrase("绿茶").matches(data, data.decode("latin-1")) == [(2, "用户喜欢喝", "绿茶", "。")]


def test_a_large_binary_file_is_searched_as_utf8():
    noise = random.Random(1).randbytes(100_000)
    assert not Redaction("fenêtre").is_in(noise)
    assert Redaction("fenêtre").is_in(noise + b'"fen\\u00eatre"' + noise)


def test_a_large_text_is_searched_in_its_own_encoding():
    assert Redaction("绿茶").is_in(("用户喜欢喝咖啡。\n" * 10_000 + "绿茶").encode("gbk"))


def test_the_stand_in_never_spells_the_phrase_again():
    assert not Redaction("N and").is_in(Redaction("N and").without("n and and and and"))


PIECES = st.sampled_from([*"ab\\%&'+ é\u0301\0", "\\u00e9", "%C3%A9", "&amp;", "\\ud83d", "\\\n", "?q=", "绿"])
TEXTS = st.lists(PIECES, max_size=12).map("".join)


@given(TEXTS, TEXTS, st.binary(max_size=4), st.sampled_from(["utf-8", "gb18030", "utf-16", "utf-16-be"]))
def test_no_text_keeps_the_phrase_or_breaks_the_search(before, after, junk, encoding):
    data = f"{before} 绿茶 tea {after}".encode(encoding) + junk
    assert "绿茶".encode(encoding).removeprefix(codecs.BOM_UTF16) not in Redaction("绿茶 tea").without(data)
