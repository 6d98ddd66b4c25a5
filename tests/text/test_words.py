"""The rules of keyword search for words, identifiers and quoted phrases. The sentences are model-written."""

import unicodedata
from hashlib import sha256
from itertools import accumulate

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from memory.text.checks.pairs.display import differing_span
from memory.text.terms import mark_matches, query_terms, text_terms
from memory.text.tokenizer import CURRENT, VERSION_1, QueryTerm
from memory.text.words import splitting
from memory.text.words.graphemes import end_of, split_for_diff, start_of
from memory.text.words.quoted_phrases import has_phrase, quoted_phrases, required_terms


def match(text, query):
    """Return how well the text matches the query's worst term: "exact", "folded" or None."""
    terms, wanted = set(CURRENT.index_terms(text)), CURRENT.query_terms(query)
    assert wanted
    if all(term.exact in terms for term in wanted):
        return "exact"
    return "folded" if all(terms & {term.exact, *term.variants} for term in wanted) else None


def highlighted(text, query):
    return [piece for piece, is_hit in mark_matches(text, query) if is_hit]


@pytest.mark.parametrize(
    "sentence",
    [
        "ผู้ใช้|ชอบ|ดื่ม|กาแฟ|เย็น|และ|น้ำ|ชา|ตอน|บ่าย|ๆ",
        "ຂ້ອຍ|ມັກ|ດື່ມ|ກາເຟ|ແລະ|ນ້ຳ|ຕອນ|ເຊົ້າ",
        "ខ្ញុំ|ចូលចិត្ត|ផឹក|កាហ្វេ|\u200b|ពេល|ព្រឹក",
        "ကျွန်တော်|မနက်|တိုင်း|ကော်ဖီ|သောက်|တယ်",
        "ང|་|བོད|་|ཇ|་|འཐུང|་|གི|་|ཡོད",
        "私|は|毎朝|コーヒー|を|飲み|ます",
        "차|를| |도서관|에서| |마신다",
        "用|C++|写|了|3|个|服务",
        "मुझे| |यह| |किताब| |पसंद| |है",
        "আমি| |বই| |পড়ি",
        "நான்| |புத்தகம்| |படிக்கிறேன்",
        "నేను| |పుస్తకం| |చదువుతాను",
        "ශ්\u200dරී| |ලංකාව",
        "ቡና|፡|እወዳለሁ",
        "მე| |მიყვარს| |ყავა",
        "Ես| |սուրճ| |եմ| |սիրում",
        "ދިވެހި| |ބަސް",
    ],
)
def test_each_word_of_a_sentence_is_found_and_highlighted(sentence):
    text = sentence.replace("|", "")
    for word in filter(CURRENT.query_terms, sentence.split("|")):
        assert match(text, word) == "exact"
        assert word in "".join(highlighted(text, word))
        assert has_phrase(text, word)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Reunião", "reuniao"),
        ("cafés", "cafes"),
        ("Müller", "muller"),
        ("Straße", "STRASSE"),
        ("København", "kobenhavn"),
        ("Łódź", "lodz"),
        ("Diyarbakır", "DIYARBAKIR"),
        ("Đà Nẵng phở", "da nang pho"),
        ("œuvre", "oeuvre"),
        ("Hawaiʻi", "hawaii"),
        ("Ọ̀yọ́", "oyo"),
        ("ёлку", "елку"),
        ("за\u0301мок", "замок"),
        ("καφές", "ΚΑΦΕΣ"),
        ("القَهْوَةَ", "القهوة"),
        ("أحمد", "احمد"),
        ("کتابی", "كتابي"),
        ("שָׁלוֹם", "שלום"),
        ("ज़रूर हूँ", "जरूर हूं"),
        ("ਜ਼ਮੀਨ", "ਜਮੀਨ"),
        ("അവൻ", "അവന്\u200d"),
        ("٢٠٣١-٠٤-٠٩", "2031-04-09"),
        ("๒๕๗๔", "2574"),
        ("圖書館", "图书馆"),
        ("裡面", "里面"),
    ],
)
def test_a_folded_spelling_matches_both_ways_but_not_exactly(written, typed):
    assert (match(written, typed), match(typed, written), match(written, written)) == ("folded", "folded", "exact")
    assert "".join(highlighted(f"({written})", typed)) == written.replace(" ", "")
    assert text_terms(written) == text_terms(typed)
    assert has_phrase(written, typed)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("İzmir", "izmir"),
        (unicodedata.normalize("NFD", "phở 차를 がっこう"), "phở 차 がっこう"),
        ("Kaffee\xadtasse", "kaffeetasse"),
        ("قهـــوة", "قهوة"),
        ("Ինչո՞ւ", "ինչու"),
        ("کتاب\u200cها", "کتاب"),
        ("کتاب\u200cها", "کتابها"),
        ("ｺｰﾋｰ", "コーヒー"),
        ("one\u200btwo Acme™", "two acme"),
        ("l’hôtel", "hôtel"),
        ("Call fetchInvoiceTotal", "invoice total"),
        ("api.fetchInvoiceTotal()", "fetchinvoicetotal"),
        ("fetchInvoiceTotal", "invoiceTotal"),
        ("fetchInvoiceTotal", "fetch_invoice_total"),
        ("self.fetch_invoice_total", "fetchinvoicetotal"),
        ("fetch-invoice-total", "FETCH_INVOICE_TOTAL"),
        ("HTTPServer2", "http server httpserver"),
        ("GitHub", "github"),
        ("github", "GitHub"),
        ("GitHubClient", "github"),
        ("utf-8", "utf8"),
        ("daily/2031-04-09.md", "2031-04-09"),
        ("2031-04-09T10:30", "2031-04-09"),
        ("2031/04/09", "2031-04"),
        ("v3.11.7", "3.11"),
        ("people/marisol.md", "marisol"),
        ("C++17", "c++"),
        ("C/C++", "C C++"),
        ("Objective-C++", "Ｃ＋＋"),
        ("(C#/F#).", "f# c#"),
        ("ASP.NET", ".net"),
        ("Json.NET", ".NET"),
        ("用.NET写", ".NET"),
    ],
)
def test_exact_matches(text, query):
    assert match(text, query) == "exact"
    assert highlighted(text, query)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("कुत्ता", "किताब"),
        ("काम", "कम"),
        ("ข้าว", "ขาว"),
        ("かき", "かぎ"),
        ("мои", "мой"),
        ("vitamin C", "C++"),
        ("C++", "C#"),
        ("C++ and C#", "C"),
        (".NET", "net"),
        ("a net at example.net", ".NET"),
        ("2031-09-04", "2031-04-09"),
        ("0.1.0", "1.0.1"),
        ("a git hub", "GitHub"),
        ("commit 3fa9c2d", "fa"),
    ],
)
def test_other_words_do_not_match(text, query):
    assert match(text, query) is None
    assert not has_phrase(text, query)


def test_stop_words_count_only_alone():
    assert CURRENT.query_terms("the thé") == [QueryTerm("thé", ("the", "~the"))]
    assert CURRENT.query_terms("the") == [QueryTerm("the", ("~the",))]


def test_only_the_matching_part_is_highlighted():
    assert highlighted("fetchInvoiceTotal, fetch_invoices", "invoice") == ["Invoice", "invoices"]
    assert highlighted("C, C++ and C#", "c++") == ["C++"]
    assert highlighted("ﬁne cafe\u0301 ｶﾞｽ", "cafe ガス") == ["cafe\u0301", "ｶﾞｽ"]


def test_shortened_and_marked_lines_keep_letters_with_their_marks():
    assert (start_of("किताब", 3), end_of("किताब", 2), start_of("ab", 5), end_of("ab", 5)) == ("कि", "ताब", "ab", "ab")
    text = "यह मेरी किताब है"
    assert text[slice(*differing_span(text, "यह मेरी किताबें है"))] == "किताब"


FRAGMENTS = [
    *" \n\r\x1f\0\xa0\xad\u200b\u200c\u200d\u0301\u3099aB1_-./:#+´Σİß圖かㄱเก้าកႠب्क🇩",
    "C++",
    ".net",
    "ASP",
    "é",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=25).map("".join)


@given(texts)
def test_terms_are_storable_and_those_of_a_text_are_those_of_its_words(text):
    terms = CURRENT.index_terms(text)
    assert terms == [term for word in text.split() for term in CURRENT.index_terms(word)]
    assert all(regex.fullmatch(r"[^/:\s\0][^\s\0]*", term) for term in terms)


@given(texts)
def test_a_text_matches_itself(text):
    assert {term.exact for term in CURRENT.query_terms(text)} <= set(CURRENT.index_terms(text))
    assert set(query_terms(text)) <= set(text_terms(text))
    assert has_phrase(text, text)


@given(texts, texts)
def test_display_never_cuts_a_grapheme_cluster(text, query):
    boundaries = {cluster.end() for cluster in regex.finditer(r"\r|\X", text)}
    for pieces in (split_for_diff(text), [piece for piece, _ in mark_matches(text, text[::2] + query)]):
        assert "".join(pieces) == text
        assert set(accumulate(map(len, pieces))) <= boundaries


@given(st.lists(st.sampled_from([*"ab1C_-./:#+ ", ".net", ".NET", "asp"])).map("".join))
def test_the_patterns_for_ascii_find_what_the_general_ones_find(text):
    assert splitting.ASCII_WORD.findall(text) == [word for word, _ in splitting.WORD_OR_RUN.findall(text)]
    assert splitting.ASCII_COMPOUND.findall(text) == [word for word, _ in splitting.COMPOUND_OR_RUN.findall(text)]


@pytest.mark.parametrize("unit", ["a", "aB", "a.", "1-", "_", "\u0301\u0323", "ำ", "เ", "𐐀", "🇩🇪", "“", "](", "\u200c"])
def test_a_long_line_gives_short_terms(unit):
    text = "ก" + unit * 20_000
    assert all(len(term.encode()) <= 200 for term in CURRENT.index_terms(text))
    assert not has_phrase(text, "a z")


@pytest.mark.parametrize(
    ("query", "phrases"),
    [
        ('seat "by the window" or "aisle" "aisle"', ["by the window", "aisle"]),
        ("“one” „two“ « three » »four« ”five”", ["one", "two", "three", "four", "five"]),
        ('找「靠窗」和『过道』和＂前排＂和"后排"', ["靠窗", "过道", "前排", "后排"]),
        ('a 27" or 32" monitor', []),
        ('27" monitor "model 5"', ["model 5"]),
        ('an "unpaired quote', []),
        ("it's Ana's 'seat' ‘here’", []),
        ('"" " "', []),
    ],
)
def test_quoted_phrases(query, phrases):
    assert quoted_phrases(query) == phrases


@pytest.mark.parametrize(
    ("text", "phrase", "expected"),
    [
        ("a **Window**\n> _seat_.", "window seat", True),
        ("the [window](https://example.com/a) seat", "window seat", True),
        ("window-seat", "window, seat", True),
        ("no no no way", "no no way", True),
        ("windows, window seat", "window seat", True),
        ("seat window", "window seat", False),
        ("window seats", "window seat", False),
        ("window and seat", "window seat", False),
        ("windowseat", "window seat", False),
        ("bow2window seat", "window seat", False),
        ("in C++", "in C", False),
        ("किताबें", "किताब", False),
        ("去**圖書**\n館了", "图书馆", True),
        ("图书。馆长", "图书馆", False),
        ("a -> b", "->", True),
        ("a - b", "->", False),
    ],
)
def test_has_phrase(text, phrase, expected):
    assert has_phrase(text, phrase) is expected
    terms = set(CURRENT.index_terms(text))
    assert not expected or all(terms & {term.exact, *term.variants} for term in required_terms(phrase))


WORDS = [
    *" \n-_./*,",
    "Café",
    "cafe\u0301",
    "GitHub",
    "running",
    "C++ ",
    "ASP.NET ",
    "2031",
    "圖書",
    "차를",
    "น้ำ",
    "किताब",
]


@given(st.lists(st.sampled_from(WORDS)), st.integers(0, 4), st.integers(1, 5))
def test_a_text_with_a_phrase_has_its_required_terms(words, start, length):
    text, phrase = "".join(words), "".join(words[start : start + length])
    if has_phrase(text, phrase):
        terms = set(CURRENT.index_terms(text))
        assert all(terms & {term.exact, *term.variants} for term in required_terms(phrase))


SAMPLE = "Calling fetchInvoiceTotal in C++ on 2031-04-09: Café İzmir Straße ＡＢ किताब ผู้ใช้ 圖書館 차를"


def test_version_1_gives_what_release_0_1_0_gave():
    assert " ".join(VERSION_1.index_terms(SAMPLE)) == (
        "call fetchinvoicetot in c on 2031 04 09 café i zmir strass ab क त ब ผ ใช 圖 書 館 圖書 書館 차 를 차를"
    )
    assert " ".join(term.exact for term in VERSION_1.query_terms(f"the {SAMPLE}")) == (
        "call fetchinvoicetot c 2031 04 09 café i zmir strass ab क त ब ผ ใช 圖書 書館 차를"
    )
    assert VERSION_1.query_terms("to be") == [QueryTerm("to"), QueryTerm("be")]
    assert VERSION_1.split_passages("intro\n```sh\n# comment\nrun\n```\n# Title\n\ntext") == [
        "intro\n```sh",
        "# comment\nrun\n```",
        "# Title\n\ntext",
    ]
    body = "".join(f"Sentence number {n} says little. " + "\n" * (n % 7 == 0) + "句子。" * (n % 3) for n in range(60))
    assert list(map(len, VERSION_1.split_passages(body))) == [265, 242, 247, 241, 244, 247, 241, 356]


def test_the_terms_of_version_2_never_change():
    """If this fails, stored indexes don't match their texts: keep the old library, or add a tokenizer version."""
    assert " ".join(CURRENT.index_terms(SAMPLE)) == (
        "call fetchinvoicetot fetch invoic total fetchinvoic invoicetot in c++ on 2031 04 09 "
        "2031-04-09 2031-04 café ~cafe izmir straße ~strass ab किताब ผู้ ใช้ ผู้ใช้ 圖 書 館 圖書 "
        "書館 ~图 ~书 ~馆 ~图书 ~书馆 차 를 차를"
    )
    code_points = [*range(0x3400), *range(0xA000, 0xAC00), *range(0xF900, 0x12000), *range(0x1CC00, 0x1F300)]
    terms = CURRENT.index_terms(" ".join(f"{chr(code)}\u0301{chr(code)}" for code in code_points))
    terms += CURRENT.index_terms("".join(map(chr, range(0x3400, 0xA000))))
    assert sha256(" ".join(terms).encode()).hexdigest()[:16] == "c60b4aeae133754a"
