import base64
import socket
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.text.checks.secrets.spans import MASK, mask_secrets, secret_spans
from tests.support.suspicious import KEY, generated, private_key

PASSWORD = generated(7, seed=2) + "#4"
CLAIMS = [b'{"alg":"HS256"}', b'{"sub":"' + b"a" * 900 + b'"}']
JWT = ".".join([*(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in CLAIMS), generated(43)])
KEYS = {
    "GitHub": KEY,
    "AWS": "AKIA" + generated(16, string.ascii_uppercase + "234567"),
    "GitLab": "glpat-" + generated(20),
    "Slack": "-".join(["xoxb", generated(12, string.digits), generated(24)]),
    "Stripe, longer than the library's pattern": "sk_live_" + generated(99),
    "a long JWT": JWT,
    "Anthropic": "sk-ant-api03-" + generated(95),
    "Google": "AIza" + generated(35),
    "Pastview": "pv_" + generated(43),
}


def secrets_in(text):
    return [text[span.start : span.end] for span in secret_spans(text)]


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("line", ["Use {}.", "用{}登录", "İİ `{}`  # pragma: allowlist secret"])
def test_a_key_is_found_exactly(name, line):
    assert secrets_in(line.format(KEYS[name])) == [KEYS[name]]


@pytest.mark.parametrize(
    "line",
    [
        "The password for the staging database is {}.",
        "The password to db-prod-01 is {}",
        "DB_PASSWORD={}",
        '{{"password": "{}"}}',
        "**Password:**\n  {}",
        "Use {} as the password.",
        "Login: admin / {}",
        "postgres://app:{}@db/app",
        "mysql -u root -p{}",
        "| Host | Password |\n|---|---|\n| db | {} |",
        "数据库密码是：{}，别忘了",
        "伺服器密碼已改為{}。",
    ],
)
def test_a_password_is_found_by_the_words_around_it(line):
    assert secrets_in(line.format(PASSWORD)) == [PASSWORD]


def test_a_key_without_a_format_is_found_by_its_label():
    value = generated(32, "0123456789abcdef")
    assert secrets_in(f"Jenkins token for user deploy: {value}\nThe commit is {value}") == [value]


@pytest.mark.parametrize(
    "line",
    [
        "The password is stored in 1Password.",
        "password: required",
        "password = os.environ['DB_PASSWORD']",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "postgres://app:<password>@db/app",
        "ghp_" + "x" * 36,
        "The cache key is " + generated(32),
        "The login page is src/pages/Login2.tsx",
        "Look for BEGIN RSA PRIVATE KEY in the logs.",
        "密码至少 12 位，保存在保险库里。",
    ],
)
def test_a_mention_or_a_placeholder_is_not_a_secret(line):
    assert secret_spans(line) == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\\n", "\n> "])
def test_a_private_key_is_one_secret(line_end):
    key = private_key().replace("\n", line_end)
    assert secrets_in(f"Before\n{key}\nAfter") == [key]


def test_masking_hides_all_of_a_private_key_and_keeps_the_lines():
    assert mask_secrets(f"a\n{private_key()}\nb {KEY}.") == "\n".join(["a", *[MASK] * 5, f"b {MASK}."])
    assert mask_secrets(private_key().split("\n")[1]) == MASK


def test_no_key_is_sent_anywhere(monkeypatch):
    lookups = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **options: lookups.append(address) or [])
    assert len(secret_spans("\n".join(KEYS.values()))) == len(KEYS)
    assert lookups == []


@given(st.lists(st.sampled_from([KEY, PASSWORD, private_key(), "password", *":|\n\r `-İ：", "\n|-|\n"])).map("".join))
def test_masking_keeps_the_number_of_lines(text):
    assert mask_secrets(text).count("\n") == text.count("\n")
