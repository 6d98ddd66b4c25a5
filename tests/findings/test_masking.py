"""Pages that quote memories mask each secret, even far from the line that marks it as one."""

import pytest

from tests.support.findings import check_all
from tests.support.pages import url
from tests.support.sessions import Laptop, event
from tests.support.suspicious import KEY, generated, private_key

PASSWORDS = [f"Zq{number}!{generated(8, seed=number)}" for number in range(14)]
TABLE = "| Host | Password |\n|---|---|\n" + "".join(f"| db{n} | {word} |\n" for n, word in enumerate(PASSWORDS))
KEY_LINES = [generated(64, seed=number) for number in range(14)]
HEADER, *_, FOOTER = private_key().split("\n")
QUOTED_KEY = "".join(f'"{line}\\n"\n' for line in [HEADER, *KEY_LINES, FOOTER])


def everything_shown(bench, owner):
    check_all()
    pages = [url(bench, name) for name in ("inbox", "digest", "changes")] + [url(bench, "inbox", kind="secret")]
    responses = [*map(owner.get, [*pages, "/stores", "/digest"]), bench.get("/digest")]
    assert {response.status_code for response in responses} == {200}
    return "".join(response.text for response in responses)


@pytest.mark.parametrize(("text", "secrets"), [(TABLE, PASSWORDS), (QUOTED_KEY, KEY_LINES)], ids=["table", "key"])
def test_the_last_rows_of_a_long_block_are_masked(bench, owner, text, secrets):
    bench.put("a.md", text.replace(secrets[-1], secrets[-1][::-1]))
    bench.put("a.md", text.replace("db12", "db\u202e12"))
    shown = everything_shown(bench, owner)
    assert [secret for secret in secrets if secret[:9] in shown] == []


def test_a_secret_at_the_cut_of_a_long_line_is_not_shown_in_part(bench, owner):
    start = "word " * 1596
    bench.put("a.md", f"{start}old {KEY} end\n")
    bench.put("a.md", f"{start}new {KEY} end\n")
    assert KEY[:12] not in everything_shown(bench, owner)


def test_the_inbox_shows_what_is_hidden_far_into_a_long_line(bench, owner):
    bench.put("a.md", f"{'word ' * 4000}pay \u202eelsewhere {'word ' * 4000}\n")
    check_all()
    assert "pay <mark>⟦U+202E⟧</mark>elsewhere" in owner.get(url(bench, "inbox")).text


def test_the_name_of_a_session_is_masked_in_the_list_of_changes(bench, owner):
    laptop = Laptop(bench)
    laptop.send(event("prompt", f"Deploy with {KEY}"), laptop.edit("a.md", "Deployed on Monday.\n"))
    assert KEY not in everything_shown(bench, owner)
