import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.text.passages import WINDOW, split_passages

PIECES = ["word ", "# Title\n", "\n", "句子很长" * 20, "。", "x" * 500, "\u2028", "|-" * 90, "\r\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_passages_fit_the_window_and_leave_no_character_out(pieces):
    body = "".join(pieces)
    passages = split_passages(body)
    assert all(len("".join(passage.split()).encode()) <= WINDOW for passage in passages)
    assert {c for c in "".join(passages) if not c.isspace()} == {c for c in body if not c.isspace()}


def test_a_heading_starts_a_passage_and_stays_with_its_text():
    assert split_passages("intro\n# One\n\n## Two\ntext\n\n\nmore\n# Three\nend\n") == [
        "intro",
        "# One\n\n## Two\ntext\n\nmore",
        "# Three\nend",
    ]


def test_an_edit_changes_few_passages_even_without_headings():
    chance = random.Random(1)

    def sentence():
        return " ".join(f"w{chance.randrange(999)}" for _ in range(chance.randint(3, 25))) + "."

    for joiner in ("\n", " "):
        lines = [sentence() for _ in range(200)]
        before, fresh = set(split_passages(joiner.join(lines))), []
        for place in range(0, 200, 4):
            after = split_passages(joiner.join([*lines[:place], sentence(), *lines[place:]]))
            fresh.append(len(set(after) - before))
        assert len(before) > 30
        assert max(fresh) <= 6
        assert sum(fresh) < 2 * len(fresh)


@pytest.mark.parametrize(
    "block",
    [
        "```sh\n# comment\n```",
        "~~~\n```\n# comment\n~~~",
        "````md\n```\n# comment\n```\n# comment\n````",
        "```\n```sh\n# comment\n```",
        "```\n    ```\n# comment\n```",
        "1. Run\n   ```\n   # comment\n   ```",
        "- ```sh\n  # comment\n  ```",
        "- ```sh\n  # an unclosed block ends with its list item",
        "    ```",
        "```inline``` code",
    ],
)
def test_a_hash_in_a_code_block_starts_no_passage_and_the_next_heading_does(block):
    assert split_passages(f"intro\n{block}\n# Next\nend") == [f"intro\n{block}", "# Next\nend"]


def test_an_unclosed_code_block_runs_to_the_end():
    assert split_passages("```\ncode\n# comment") == ["```\ncode\n# comment"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_both_versions_split_alike_without_code_blocks(body):
    assert split_passages(body) == split_passages(body, headings_in_code=True)
