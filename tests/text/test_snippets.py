import random
from itertools import product

import pytest

from memory.text.checks.secrets.spans import MASK
from memory.text.format.fields import read_document
from memory.text.passages import flag_code_lines
from memory.text.snippets.excerpt import LONGEST_HEADING, excerpt_of
from memory.text.snippets.matching import QueryWords
from memory.text.tokenizer import CURRENT
from tests.support.suspicious import generated

FILLER = "Nothing of note was said on that day.\n" * 30


def excerpt(text, query, *, encoding="utf-8", masked=False):
    document, words = read_document(text.encode(encoding)), QueryWords(query)
    return excerpt_of(document, words.best_of(CURRENT.split_passages(document.body)), words, masked=masked)


@pytest.mark.parametrize(
    "prose",
    [
        "She likes tea.\nHe does not.\n\nNor do I.",
        "tea with snake_case_name, C#, 2*3, 2*3*4, 2**3 and a * b",
        r"tea in \\server\share, C:\Users\ada, *.py and src/*/tests/*",
        "tea in __init__.py, a[i][j], R&D, List<int>, a < b > c, cat a | wc",
        "#tea is a tag, and -5 is cold",
        "tea is ~~hot~~ cold",
    ],
)
def test_plain_prose_stays_as_it_is(prose):
    assert (excerpt(prose, "tea").headings, excerpt(prose, "tea").snippet) == ([], prose)


@pytest.mark.parametrize(
    ("source", "query", "snippet"),
    [
        ("She **likes** _green_ `tea`, *a lot*", "tea", "She likes green tea, a lot"),
        ("> **Green\n> tea** &amp; snake\\_case", "tea", "Green\ntea & snake_case"),
        ("**注意：**用户**喜欢**茶", "茶", "注意：用户喜欢茶"),
        ("[tea](http://a.org/sencha) ![cup](c.png) <http://b.org>", "tea", "tea cup http://b.org"),
        ("**A** [tea](http://a.org/sencha), [b](c.md)", "sencha", "A tea (http://a.org/sencha), b"),
        ("**A** [[Sencha|tea]]", "sencha", "A tea (Sencha)"),
        ("| a | b |\n|:--|--:|\n| tea | [[C|d]] \\| e |", "tea", "a · b\ntea · d | e"),
        ("a | b\n--|--\ntea | d", "tea", "a · b\ntea · d"),
        ("tea\n\n---\n\n* * *\n\n- milk", "tea", "tea\n• milk"),
        ("```python\n# tea *x*\n```", "tea", "# tea *x*"),
        ("```python\ntea\n```", "python", "(python)\ntea"),
        ("---\nkind: tea\n---\nText", "tea", "kind: tea\nText"),
        ("<!-- one\n\n# two -->\ntea <!-- three --> cup", "tea", "tea cup"),
        ("<!-- milk -->\n**tea** <!-- three -->", "milk", "<!-- milk -->\ntea"),
        ("**tea** <!-- milk -->", "milk", "tea <!-- milk -->"),
        ("<!-- milk -->", "tea", "<!-- milk -->"),
        ("# Python\nCall __init__ first", "__init__", "Python\nCall __init__ first"),
        ("**tea**s", "tea", "teas"),
    ],
)
def test_markup_is_left_out_unless_the_match_is_in_it(source, query, snippet):
    assert excerpt(source, query).snippet == snippet


def test_plain_text_keeps_lists_tables_code_and_matched_comments():
    source = "1. one\n   - [[Two|two]]\n\n| a | b |\n|---|---|\n| c | d |\n\n```\nx_y *z*\n```\n\n<!-- hidden -->"
    assert excerpt(source, "hidden").snippet == "1. one\n• two\na · b\nc · d\nx_y *z*\n<!-- hidden -->"


@pytest.mark.parametrize(
    ("above", "headings"),
    [
        ("# A\n## B\n### C\n## **D** [e](f.md) ##\n", ["A", "D e"]),
        ("# C#\n#### Deep\n", ["C#", "Deep"]),
        ("A\n===\n\nB\nand C\n---\n", ["A", "B and C"]),
        ("# A\n\n---\n- item\n---\ntext\n\n---\n", ["A"]),
        ("# A\n```sh\n# no\nno\n---\n```\n~~~~\n~~~\n# no\n~~~~\n", ["A"]),
        ("# A\n- ```\n  # no\n  ```\n## B\n", ["A", "B"]),
        ("# A\n```\n    ```\n# no\n", ["A"]),
        ("# A\n- ```\n  # no\n## B\n", ["A", "B"]),
        ("# A\n```not a fence```\n## B\n", ["A", "B"]),
        ("---\n# no\nkind: note\n---\n", []),
        ("# A\n<!--\n# no\n-->\n    # no\n#no\n", ["A"]),
        ("# A\n##\n", ["A"]),
    ],
)
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "  \r\n")])
def test_the_trail_has_the_headings_above_the_passage(above, headings, encoding, line_end):
    text = f"{above}{FILLER}\n\n\nShe likes tea.\n\n# Later\n".replace("\n", line_end)
    assert excerpt(text, "tea", encoding=encoding).headings == headings


@pytest.mark.parametrize(
    ("text", "query", "headings", "snippet"),
    [
        ("# Ada\nBorn.\n## Drinks\nTea.", "tea", ["Ada", "Drinks"], "Drinks\nTea."),
        ("Drinks\n------\nTea.", "tea", ["Drinks"], "Drinks\nTea."),
        ("# Ada\n\n## Drinks\n\nTea.", "tea", ["Ada", "Drinks"], "Drinks\nTea."),
        ("# Ada\n\n## Drinks\n\nTea.", "ada", ["Ada"], "Ada\nDrinks\nTea."),
        ("## Empty\n## Drinks\nTea.", "tea", ["Empty"], "Empty\nDrinks\nTea."),
        ("# Tea", "tea", ["Tea"], "Tea"),
    ],
)
def test_the_nearest_heading_is_the_first_line_once(text, query, headings, snippet):
    assert (excerpt(text, query).headings, excerpt(text, query).snippet) == (headings, snippet)


@pytest.mark.parametrize(
    "lines", [["```", "````", "~~~", "```sh", "``` x `", "  ```", "    ```", "text", ""], ["- ```", "  ```", "text"]]
)
def test_snippets_and_passages_agree_on_which_headings_are_in_a_fence(lines):
    for above in product(lines, repeat=3):
        text = "\n".join([*above, "# tea"])
        *_, (_, is_code) = flag_code_lines(text.splitlines())
        assert excerpt_of(read_document(text.encode()), "# tea", QueryWords("tea")).headings == ["tea"] * (not is_code)


def test_a_passage_that_starts_inside_a_fence_or_a_table_is_read_as_such():
    assert excerpt(f"# A\n```\n{FILLER}- *tea* [a](b)\n```\n", "tea").snippet.endswith("- *tea* [a](b)")
    table = "| a | b |\n|---|---|\n" + "| one | two |\n" * 80 + "| **tea** | three |"
    assert excerpt(table, "tea").snippet.endswith("tea · three")


def test_a_repeated_passage_stands_under_the_heading_that_the_query_names():
    document = read_document(b"# Eve\nNo tea.\n# Ada\ntea.\n# Bob\ntea.\n")
    trails = [excerpt_of(document, "tea.", QueryWords(query)).headings for query in ("tea", "bob tea")]
    assert trails == [["Ada"], ["Bob"]]


def test_a_long_heading_is_shortened_and_a_match_in_its_rest_is_shown():
    text = "# " + "".join(f"word{n} " for n in range(2000)) + f"milk\n{FILLER}tea"
    for query in ("tea", "milk", "word40"):
        result = excerpt(text, query)
        assert [len(heading) for heading in result.headings] == [LONGEST_HEADING]
        assert (query in result.text, result.snippet.count("word0 ")) == (True, 1)


def test_a_field_is_added_if_it_has_a_word_that_the_passage_lacks():
    fields = '{"drink": "tea", "trip": {"to": ["Oslo", "Rome"]}, "notes": "' + "la " * 2000 + 'milk"}'
    text = f"Likes tea.\n\n<!-- MEMORY_FIELDS\n{fields}\n-->"
    assert excerpt(text, "tea").snippet == "Likes tea."
    assert excerpt(text, "tea oslo").snippet == "Likes tea.\ntrip.to: Oslo, Rome"
    line = excerpt(text, "milk").snippet.splitlines()[1]
    assert (line.startswith("notes: "), line.endswith("milk"), len(line) < 700) == (True, True, True)


def test_secrets_are_masked_before_the_text_is_cut_or_stripped():
    tail = generated(36)
    key, rows = "ghp" + "_" + tail, "| someone | - |\n" * 60
    for text in (
        f"# {'a ' * 90}{key}\n{FILLER}tea",
        f"tea **{key[:9]}**{key[9:]}",
        f"| user | password |\n|---|---|\n{rows}| tea | {tail[:14]} |",
        f'Text\n\n<!-- MEMORY_FIELDS\n{{"note": "tea {key}"}}\n-->',
    ):
        assert tail[:12] in excerpt(text, "tea").snippet
        masked = excerpt(text, "tea", masked=True).snippet
        assert (MASK in masked, tail[:5] in masked) == (True, False), masked


def test_masking_keeps_to_a_passage_in_the_middle_of_a_line():
    text = "".join(f"Sentence number {n}. " for n in range(2000)).replace("number 900.", "about tea.")
    assert excerpt(text, "tea", masked=True) == excerpt(text, "tea")


def test_no_match_is_lost_in_any_mixture_of_markup():
    generator, words = random.Random(1), QueryWords("tea milk")
    parts = ["# ", "## ", "\n", "\n\n", "\r\n", "> ", "- ", "1. ", "    ", " ", "\0", "\u2028", "\ufeff", "a: b"]
    parts += "``` ~~~ --- === <!-- --> tea milk | [ ]( ) [[ ]] ![ * ** _ ` \\ &amp; <a>".split()  # noqa: SIM905
    for _ in range(1000):
        document = read_document("".join(generator.choices(parts, k=generator.randint(1, 20))).encode())
        for passage in CURRENT.split_passages(document.body):
            assert words.found_in(passage) <= words.found_in(excerpt_of(document, passage, words).snippet), (
                document.text
            )
