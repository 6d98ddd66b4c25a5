"""Makes different spellings of a word equal.

`normalize` and `lower` remove differences that never count in a search. `fold` also removes those that make a match
count for less, such as accents.
"""

import re
import unicodedata
from functools import cache

import opencc
import regex

# Han, kana and Hangul, whose characters are syllables or whole words.
SYLLABLE = r"[[\p{L}\p{Nl}]&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Bopomofo}\p{Yi}ー〆]]"
# The alphabets that are written without spaces between words: Thai, Lao, Khmer, Burmese and their relatives.
UNSPACED_LETTER = r"[\p{L}&&[\p{Line_Break=Complex_Context}\p{Javanese}\p{Balinese}\p{Buginese}]]"
# Persian joins the parts of a word with this character.
NON_JOINER = "\u200c"

_ZERO_WIDTH_SPACE, _TATWEEL = "\u200b", "\u0640"
# Armenian writes its marks for emphasis, exclamations and questions inside a word.
_ARMENIAN_TONE_MARKS = "\u055b\u055c\u055e"
_IGNORABLE = regex.compile(rf"[\p{{Default_Ignorable_Code_Point}}{_TATWEEL}{_ARMENIAN_TONE_MARKS}]")
_MARK = r"[\p{M}\p{Grapheme_Extend}]"
# Python takes quadratic time to sort a letter's marks. No language needs more than 30 (Unicode's annex 15).
_PILE_OF_MARKS = regex.compile(rf"({_MARK}{{30}}){_MARK}+")
_ARABIC = regex.compile(r"\p{Script_Extensions=Arabic}")
_UNSPACED = regex.compile(rf"{SYLLABLE}|\p{{Line_Break=Complex_Context}}", regex.V1)
# Python 3.11 has Unicode 14. Later Pythons know a case, a decomposition, an order of marks or a digit's value for these
# newer characters. They are left as they are, so that a text has the same terms on every Python.
_NEWER = (
    "\u0897\u1c89\u1c8a\ua7cb-\ua7cf\ua7d2\ua7d4\ua7da-\ua7dc\ua7f1\U000105c0-\U000105ff\U00010d40-\U00010d8f"
    "\U00010ec0-\U00010eff\U00011380-\U000113ff\U000116d0-\U000116ff\U00011bc0-\U00011bff\U00011f00-\U00011f5f"
    "\U00016100-\U0001613f\U00016d40-\U00016d7f\U0001cc00-\U0001cebf\U0001e030-\U0001e08f\U0001e4d0-\U0001e4ff"
    "\U0001e5d0-\U0001e5ff"
)
_OLDER_CHARACTERS = re.compile(f"[^{_NEWER}]+")
# Any character but the usual ones of European, Chinese, Japanese and Korean texts, which need only NFKC.
_UNCOMMON = re.compile(
    "[^\0-\xac\xae-\u0148\u014a-\u024f\u0400-\u045f\u2013-\u2027\u3000-\u3029\u3041-\u3096"
    "\u30a0-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff5e]"
)
# Accents, and the marks that writers may leave out: vowel signs, and the dot (nukta) of Hindi and Punjabi.
# Any other mark makes another word.
_OPTIONAL_MARK = regex.compile(
    r"[\p{M}&&[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f\p{Script_Extensions=Cyrillic}"
    r"\p{Script_Extensions=Hebrew}\p{Script_Extensions=Arabic}\p{Script_Extensions=Syriac}\u093c\u0a3c]]",
    regex.V1,
)
_HAN = regex.compile(r"\p{Han}")
# The letters that Unicode does not decompose into a base letter and an accent, each with what is typed in its place.
_REPLACEMENTS = (
    "ø:o đ:d ð:d ł:l ı:i ħ:h ŧ:t ŋ:n æ:ae œ:oe þ:th ə:e ɛ:e ɔ:o ɓ:b ɗ:d ɖ:d ƙ:k ƴ:y ʻ: ʾ: ʿ: ґ:г "
    "ٱ:ا ى:ي ی:ي ک:ك ة:ه ە:ه ہ:ه ھ:ه װ:וו ױ:וי ײ:יי "
    "ൺ:ണ് ൻ:ന് ർ:ര് ൽ:ല് ൾ:ള് ৎ:ত্ \u0901:\u0902 著:着 妳:你"
)
_PLAIN_LETTERS = dict(pair.split(":") for pair in _REPLACEMENTS.split())


def normalize(text: str) -> str:
    """Return a text in Unicode's form NFKC, without invisible characters such as soft hyphens. Case is kept."""
    if text.isascii():
        return text
    if not _UNCOMMON.search(text):
        return unicodedata.normalize("NFKC", text)
    text = _PILE_OF_MARKS.sub(r"\1", _IGNORABLE.sub(_replace_ignorable, text))
    # NFKC would make the sign ™ two more letters of the word before it.
    text = _OLDER_CHARACTERS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text.replace("™", " "))
    return text.replace("ʼ", "'").replace("♯", "#").replace("‐", "-")


def _replace_ignorable(match: regex.Match[str]) -> str:
    character, previous = match[0], match.string[match.start() - 1 : match.start()]
    if character == _ZERO_WIDTH_SPACE:
        # Thai and Khmer texts may have it between words where a query has nothing.
        return "" if _UNSPACED.match(previous) else " "
    return character if character == NON_JOINER and _ARABIC.match(previous) else ""


def lower(text: str) -> str:
    """Return a normalized text in lower case. The Turkish İ becomes i, and Greek has one sigma."""
    if text.isascii():
        return text.lower()
    text = text.replace("İ", "i").replace(NON_JOINER, "")
    return _OLDER_CHARACTERS.sub(lambda run: run[0].lower(), text).replace("ς", "σ")


def fold(text: str) -> str:
    """Return a lower-case text without accents or optional vowels, with ASCII digits, and in Simplified Chinese.

    Each character is folded by itself, so that a word folds in the same way in a query as in any sentence.
    """
    return text if text.isascii() else text.translate(_FOLDED)


class _FoldedCharacters(dict[int, str]):
    """A table for `str.translate` that is filled as characters are met."""

    def __missing__(self, code_point: int) -> str:
        self[code_point] = folded = _fold_character(chr(code_point))
        return folded


_FOLDED = _FoldedCharacters()


def _fold_character(character: str) -> str:
    # Unicode decomposes й, but nobody types и for it.
    if character == "й" or not _OLDER_CHARACTERS.match(character):
        return character
    if character.isdecimal():
        return str(int(character))
    if _HAN.match(character):
        character = _to_simplified().convert(character)
    # Case folding turns ß into ss, but also Cherokee into upper case.
    letters = _OPTIONAL_MARK.sub("", unicodedata.normalize("NFD", character)).casefold().lower()
    return unicodedata.normalize("NFC", "".join(_PLAIN_LETTERS.get(letter, letter) for letter in letters))


@cache
def _to_simplified() -> opencc.OpenCC:
    # The table for Hong Kong has all the Traditional characters, and that region's variants too.
    return opencc.OpenCC("hk2s")
