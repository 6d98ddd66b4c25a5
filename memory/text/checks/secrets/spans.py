"""Finds and masks keys, tokens, passwords and private keys.

Only the patterns of detect-secrets are used, never its scanner. The scanner has global settings, can send a secret to
its provider for verification, and obeys comments such as "pragma: allowlist secret" in the text that it scans.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from memory.text.checks.flags import Span, any_of
from memory.text.checks.secrets.passwords import is_placeholder, is_random, labelled_secrets

MASK = "••••••••"

# The library's detectors, by module. Its entropy detectors are left out because they report every commit hash, and its
# keyword detector because it reads only source code.
_DETECTORS = {
    "artifactory": "ArtifactoryDetector",
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "cloudant": "CloudantDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "ibm_cloud_iam": "IbmCloudIamDetector",
    "ibm_cos_hmac": "IbmCosHmacDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "openai": "OpenAIDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "softlayer": "SoftlayerDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}
# The formats that the library lacks.
_KEY_PREFIXES = any_of(r"""
    sk-, sk_, rk_, pv_, whsec_, github_pat_, gh[pousr]_, AIza, GOCSPX-, ya29\., hf_, xai-, gsk_, pplx-, r8_, tvly-
    nvapi-, lsv2_, pcsk_, xapp-, xox[a-z][-.], npm_, dckr_pat_, do[opr]_v1_, shp(?:at|ss|ca|pa)_, hv[sb]\., dapi, glsa_
    glc_, sbp_, sb_secret_, lin_api_, ntn_, secret_, figd_, sntry[su]_, ATATT, PMAK-, NRAK-, tskey-, dp\.(?:pt|st)\.
    xkeysib-, key-, pat-(?:na|eu)1-, AGE-SECRET-KEY-1, LTAI, AKID, AKLT
""")
_WEBHOOK_ADDRESSES = any_of(r"""
    discord(?:app)?\.com/api/webhooks/\d+/, open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/
    qyapi\.weixin\.qq\.com/cgi-bin/webhook/send\?key=
""")
# A key with a known prefix, the token in a chat webhook's address, and a token after `Bearer`, `Basic` or `?sig=`.
_OWN_FORMATS = [
    re.compile(rf"(?<![\w-]){_KEY_PREFIXES}[\w-]{{16,}}", re.ASCII),
    re.compile(rf"{_WEBHOOK_ADDRESSES}([\w-]{{20,}})", re.ASCII),
    re.compile(r"(?:[Bb]earer|Basic|[?&]sig=) ?([\w.~+/%-]{20,}=*)", re.ASCII),
]
_SHORTEST_KEY = 16
_DELIMITERS = ' \t\r\n"=:'
_LONG_WORD = re.compile(rf"[\w+/-]{{{_SHORTEST_KEY},}}", re.ASCII)
_REST_OF_KEY = re.compile(r"(?>\.?[\w-])*+", re.ASCII)
# Some of the library's patterns take quadratic time, so each sees only this much around the start of a long word.
_BEFORE, _AFTER, _STEP = 80, 400, 200

# The password in `postgres://ada:PASSWORD@host`.
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}+:([^\s/]{3,100})@[\w\[]")
_PRIVATE_KEY_HEADER = re.compile(
    r"(?:-{4,5} ?)?BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?(?: ?-{4,5})?|PuTTY-User-Key-File-\d"
)
# What can stand between the lines of a private key, also if it is quoted in Markdown or in a JSON string.
_KEY_GAP = r"(?>[\s>\"',]|\\[rn]){0,200}+"
_KEY_FIELDS = any_of(
    "Proc-Type, DEK-Info, Version, Comment, Encryption, (?:Public|Private)-(?:Lines|MAC), Key-Derivation"
)
# What follows the header: any fields and the first line of base64, then further lines, and then the END line if any.
_PRIVATE_KEY_BODY = re.compile(
    rf"(?::[ \w-]{{0,40}})?(?>{_KEY_GAP}{_KEY_FIELDS}:[^\n\\]{{0,200}}+)*+{_KEY_GAP}[A-Za-z0-9+/=]{{20,}}+"
    rf"(?>{_KEY_GAP}(?:{_KEY_FIELDS}:[^\n\\]{{0,200}}+|[A-Za-z0-9+/=]{{20,}}+))*+"
    rf"(?:(?:{_KEY_GAP}[A-Za-z0-9+/=.]++){{0,2}}?{_KEY_GAP}-{{4,5}} ?END [A-Z0-9 ]{{0,40}}-{{4,5}})?"
)
# A row of a diff can show a line of a private key without the header that identifies it.
_PRIVATE_KEY_LINE = re.compile(
    r"^[ \t>]*+([A-Za-z0-9+/]{40,76}+={0,2}|[A-Za-z0-9+/]{10,39}+={1,2})[ \t\r]*+$", re.MULTILINE
)
_FULL_WIDTH = re.compile("[！-～]")


def secret_spans(text: str) -> list[Span]:
    """Return where each secret is, in order and without overlaps.

    The rules are `private_key`, `key` (a key or token) and `password`.
    """
    # Full-width forms are at a fixed distance from ASCII, and replacing them moves no position.
    text = _FULL_WIDTH.sub(lambda match: chr(ord(match[0]) - 0xFEE0), text)
    return _merged([*_private_keys(text), *_known_formats(text), *_url_passwords(text), *labelled_secrets(text)])


def mask_secrets(text: str) -> str:
    """Return the text with each secret replaced by `MASK`. Line breaks are kept, so line numbers stay the same."""
    lines = _PRIVATE_KEY_LINE.finditer(text)
    key_lines = [Span(*line.span(1), "private_key") for line in lines if _is_base64(line[1])]
    pieces, position = [], 0
    for span in _merged([*secret_spans(text), *key_lines]):
        pieces += [text[position : span.start], re.sub(r"[^\r\n]+", MASK, text[span.start : span.end])]
        position = span.end
    return "".join([*pieces, text[position:]])


def _is_base64(word: str) -> bool:
    return word not in (word.lower(), word.upper()) and is_random(word)


def _merged(spans: list[Span]) -> list[Span]:
    """Return the spans in order, with overlapping ones joined. A joined span has the rule of its first."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def may_start_private_key(text: str) -> bool:
    """Return whether the text may have the header of a private key. It is much quicker than a search for the key."""
    return ("PRIVATE KEY" in text and "BEGIN " in text) or "PuTTY-" in text


def _private_keys(text: str) -> Iterator[Span]:
    if not may_start_private_key(text):
        return
    position = 0
    while header := _PRIVATE_KEY_HEADER.search(text, position):
        body = _PRIVATE_KEY_BODY.match(text, header.end())
        position = (body or header).end()
        if body:
            yield Span(header.start(), position, "private_key")


def _url_passwords(text: str) -> Iterator[Span]:
    for match in _URL_PASSWORD.finditer(text):
        if not is_placeholder(match[1]):
            yield Span(*match.span(1), "password")


@cache
def _formats() -> list[re.Pattern[str]]:
    """Return the patterns of all known key formats: the library's and our own."""
    # The library imports `requests`, which would slow the start of every command.
    detectors = [
        getattr(import_module(f"detect_secrets.plugins.{module}"), name) for module, name in _DETECTORS.items()
    ]
    patterns = [pattern for detector in detectors for pattern in detector.denylist]
    # Chinese has no spaces, so its characters must not count as part of a key's word.
    return [*(re.compile(each.pattern, each.flags & ~re.UNICODE | re.ASCII) for each in patterns), *_OWN_FORMATS]


def _known_formats(text: str) -> Iterator[Span]:
    """Yield the keys of a known format, each extended to the end of its word."""
    covered = 0
    for window_start, window_end in _windows(text):
        spans = []
        for pattern in _formats():
            for match in pattern.finditer(text, window_start, window_end):
                # In some patterns the group is the key, and in others only its prefix.
                is_key = match.lastindex and len(match[match.lastindex]) >= _SHORTEST_KEY
                start, end = match.span(match.lastindex or 0) if is_key else match.span()
                # Artifactory's patterns include the characters around the key.
                start += text[start] in _DELIMITERS
                end -= text[end - 1] in _DELIMITERS and text[end - 1] != "="
                if end > covered and _is_key(text, start, end):
                    spans.append(Span(start, end, "key"))
        for span in _merged(spans):
            if span.end > covered:
                rest = _REST_OF_KEY.match(text, span.end)
                covered = rest.end() if rest else span.end
                yield span._replace(end=covered)


def _is_key(text: str, start: int, end: int) -> bool:
    key, before = text[start:end], text[max(start - 1, 0) : start]
    # A match that starts inside a word is a coincidence, as in a long run of base64. Telegram's follow "bot".
    if before.isascii() and before.isalnum() and not text.endswith(("bot", "\\n"), 0, start):
        return False
    return is_random(key) and not is_placeholder(key)


def _windows(text: str) -> Iterator[tuple[int, int]]:
    """Yield ranges of bounded length that cover every word which could be a key."""
    last = -_STEP
    for word in _LONG_WORD.finditer(text):
        if is_random(word[0]):
            for start in range(word.start(), word.end(), _STEP):
                if start >= last + _STEP:
                    last = start
                    yield max(0, start - _BEFORE), start + _AFTER
