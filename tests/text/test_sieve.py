"""The sieve passes every text in which the exhaustive search finds a phrase."""

import random
import re
import sys
import unicodedata
from contextlib import suppress
from itertools import chain

import pytest

from memory.core.errors import InvalidInput
from memory.text.encoding import decode
from memory.text.phrases.finder import Phrase
from memory.text.phrases.sieve import Sieve
from tests.support.phrases import disguised, random_words


@pytest.fixture(scope="module")
def characters():
    return "".join(map(chr, chain(range(1, 0xD800), range(0xE000, sys.maxunicode + 1))))


def passes(phrase, text):
    sieve = Sieve(Phrase(phrase))
    assert sieve.passing([b"", text.encode(), b""]) >= ({1} if sieve.passes(text.encode()) else set())
    return sieve.passes(text.encode())


@pytest.mark.parametrize("seed", range(3))
def test_no_text_with_the_phrase_is_ruled_out(seed):
    chance, found, ruled_out = random.Random(seed), 0, 0
    for _ in range(150):
        source, other = random_words(chance), random_words(chance)
        texts = [disguised(chance, chance.choice([source, source, other])) for _ in range(8)]
        start = chance.randrange(len(source))
        with suppress(InvalidInput):
            phrase = Phrase(source[start : start + chance.randint(1, 14)])
            sieve = Sieve(phrase)
            matching = {index for index, text in enumerate(texts) if phrase.matches(text, decode(text).text)}
            assert matching <= sieve.passing(texts), (phrase.text, texts)
            assert sieve.passing(texts) == {index for index, text in enumerate(texts) if sieve.passes(text)}
            found, ruled_out = found + len(matching), ruled_out + len(texts) - len(sieve.passing(texts))
    assert found > 400
    assert ruled_out > 150


def test_every_letter_passes_for_each_letter_that_matches_it(characters):
    cased = "".join(c for c in characters if not c.lower() == c == c.upper() == c.casefold())
    for letter in cased:
        for other in set(re.findall(re.escape(letter), cased, re.IGNORECASE)):
            if (phrase := Phrase(f"0{letter}0")).spans(f"0{other}0"):
                assert Sieve(phrase).passes(f"0{other}0".encode()), (letter, other)


def test_every_character_passes_for_its_composed_form(characters):
    for character in characters:
        if not unicodedata.is_normalized("NFC", character):
            assert passes(f"a{character}b", f"a{character}b"), character


def test_every_kind_of_white_space_separates_words(characters):
    assert all(passes("a b", f"a{space}b") for space in re.findall(r"\s", characters))


@pytest.mark.parametrize("text", ["seat window", "windows seat", "a window, seat", "窗 window &amp; seat"])
def test_a_text_with_only_the_words_is_ruled_out(text):
    assert not passes("window seat", text)
