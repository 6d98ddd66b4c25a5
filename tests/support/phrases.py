"""Random texts in the spellings, escapes and encodings that a search for a phrase must see through."""

import html
import json
import unicodedata
from urllib.parse import quote, quote_plus

_WORDS = [
    *("window", "seat", "is", "kiosk", "it's", "c++", "1+2", "R&D", "50%", "a\\b", "x;y", "`q`", "café", "Straße"),
    *(
        "İstanbul",
        "ılık",
        "ΟΔΟΣ",
        "σοφός",
        "привет",
        "Йод",
        "靠窗的座位",
        "喜欢",
        "がくせい",
        "한국어",
        "\u8c48",
        "Việt",
        "ǅ",
        "ﬁn",
    ),
]
_LOOKALIKES = str.maketrans("skiI;`豈 ", "\u017f\u212a\u0131\u0130\u037e\u1fef\uf900\u3000")
_REWRITES = [
    str.upper,
    str.lower,
    str.swapcase,
    lambda text: text.translate(_LOOKALIKES),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.replace(" ", " \r\n\t"),
    lambda text: text.replace("'", "''"),
    lambda text: text.replace("e", "\\\n  e"),
    lambda text: f"?q={text.replace(' ', '+')}",
    lambda text: f"?q={quote_plus(text)}",
    lambda text: "".join(f"&#{ord(character)};" for character in text),
    lambda text: f"---\ntitle: {text}\n---\n",
    html.escape,
    json.dumps,
    quote,
]
_ENCODINGS = [*["utf-8"] * 30, "utf-16", "utf-16-be", "utf-32", "gb18030", "cp1251", "cp1254"]


def random_words(chance):
    return " ".join(chance.choices(_WORDS, k=chance.randint(1, 4)))


def disguised(chance, text):
    for rewrite in chance.sample(_REWRITES, chance.randint(0, 2)):
        text = rewrite(text)
    return text.encode(chance.choice(_ENCODINGS), "replace")
