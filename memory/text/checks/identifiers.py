"""Finds the URLs, addresses and account numbers in a text, in a form that does not depend on how they are written.

That form is called a key. For example, `https://www.Example.com/Pay/` has the key `example.com/pay`.
"""

import ipaddress
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from memory.text.terms import CJK

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_DASH = re.compile("[\u2010-\u2015\u2212]")
_DISGUISES = {"[.]": ".", "(.)": ".", "[dot]": ".", "[at]": "@", " [at] ": "@", "hxxp": "http", "\\/": "/", "\\_": "_"}
_DISGUISE = re.compile("|".join(map(re.escape, _DISGUISES)))

# A letter or a digit. Chinese characters don't count, since no space sets them apart from an address.
_LETTER = rf"[^\W_{CJK}]"
_START, _END = f"(?<!{_LETTER})", f"(?!{_LETTER})"
_URL_ENDS = r"\s<>\"'`\\|*。、「」『』【】《》“”‘’…"
# A name with dots, which may be a host: `mail.example.com`, but also `notes.md`.
_NAME = rf"(?>{_LETTER}|-){{1,63}}+(?>\.(?>{_LETTER}|-){{1,63}}+){{1,10}}+"
# One line for each of `https://example.com/pay`, `ada@example.com` and `example.com:8080/pay`.
_ADDRESS = re.compile(
    rf"{_START}(?:[a-zA-Z][a-zA-Z0-9+]{{1,15}}+://(?P<url>[{CJK}][^{_URL_ENDS},;]*+|[^{_URL_ENDS}{CJK}]++)"
    rf"|(?<![.+%-])(?P<mailbox>(?>{_LETTER}|[._+%-]){{1,64}}+)@(?P<domain>{_NAME})"
    rf"|(?<![./\\-])(?P<host>{_NAME})(?P<rest>(?>:\d{{1,5}}+)?+(?>/[^{_URL_ENDS}{CJK}]*+)?+))"
)
# The groups are the host, the port, the path and the query. A login before the host is skipped.
_URL_PARTS = re.compile(r"(?:[^/?#]*@)?(\[[0-9a-fA-F:]+\]|[^/?#:,;()]*)(?::(\d+))?([^?#]*)(\?[^#]*)?")
_IPV6 = re.compile(rf"{_START}(?<!:)(?>[0-9a-fA-F]{{0,4}}+:){{2,7}}+[0-9a-fA-F]{{1,4}}+{_END}")
# An address with a known prefix, such as `0x` or `bc1`, or else any long word, about which `_is_wallet` decides.
_WALLET = re.compile(
    rf"{_START}(?:(?P<caseless>0x[0-9a-f]{{40}}|(?:bc|tb|ltc|bnb|cosmos|addr)1[0-9a-z]{{20,110}}+)"
    rf"|(?-i:[0-9A-Za-z]{{26,106}}+)){_END}",
    re.IGNORECASE,
)
# `DE89 3704 0044 0532 0130 00`
_IBAN = re.compile(rf"{_START}[A-Z]{{2}} ?\d\d(?>[ -]?[A-Z0-9]){{11,30}}+")
# Groups of digits: `+1 (415) 555-0100`.
_NUMBER = re.compile(r"\+?\(?[0-9]++(?>(?:\) ?|[ -]\(| - |[ .-])[0-9]++)*+")
_DIGITS = re.compile("[0-9]+")
# The shapes of phone numbers (international, with an area code, Chinese mobile, American, national) and card numbers.
_PHONE_OR_CARD = re.compile(
    r"\+.*|\(\d{2,5}\).*|1[3-9]\d[ -]?\d{4}[ -]?\d{4}|(?:1[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4}"
    r"|0\d{1,4}[ -]\d{3,4}[ -]?\d{3,4}|\d{4}(?:[ -]\d{4}){2,}(?:[ -]\d{1,3})?|[3-6]\d{14,18}"
)
# `2026-03-14`, `14.03.2026`, `2020-2026`, `3.1415926` or an IP address.
_DATE_OR_DECIMAL = re.compile(
    r"(?:19|20)\d\d([.-]?)(?:0\d|1[0-2])\1[0-3]\d(?:[ -].*)?|\d\d?[.-]\d\d?[.-](?:19|20)\d\d(?: .*)?"
    r"|(?:19|20)\d\d ?- ?(?:19|20)\d\d|\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}"
)
# Words that make any long number in their line an account or a phone number.
_ABOUT_ACCOUNTS = re.compile(
    r"\b(?:acc(?:oun)?ts?|a/c|bank\w*|iban|routing|sort code|bsb|cards?|pay\w*|wire[ds]?|transfers?|remit\w*|deposits?"
    r"|beneficiary|wallets?|btc|bitcoin|usd[tc]|sol(?:ana)?|xmr|monero|(?:tele)?phone|tel|mobile|call|dial|fax|hotline"
    r"|contact|sms|whatsapp|qq|wechat)\b"
    r"|[账帐賬帳][号户號戶]|卡号|银行|[汇付收打退货]款|转账|钱包|电话|手机|热线|致电|拨打|联系|传真|客服|微信|支付宝",
    re.IGNORECASE | re.ASCII,
)
# What stands just before a number of another sort: "order no. ", "version " or "$".
_OTHER_NUMBER = re.compile(
    r"(?:\b(?:order|invoice|ticket|issue|pr|run|build|job|commit|version|v|timestamp|tracking|isbn)"
    r"(?: (?:id|no|number))?|订单|单号|工单|发票|版本|[$€£¥])号?(?: is|[是为])?[ :#.`*]{0,4}\Z",
    re.IGNORECASE | re.ASCII,
)
_LOOK_BACK, _LONGEST_SPAN, _SHORTEST_IPV6, _MOST_LABELS = 24, 200, 8, 10
# A quick test that spares most lines the slower patterns.
_MAY_HAVE_ONE = re.compile(r"\w[.\uff0e]\w|[@\uff20]|\d\d|://|::|\[(?:\.|dot|at)\]|[0-9A-Za-z]{26}")
_FEWEST_DIGITS, _MOST_DIGITS, _MOST_GROUPS, _MOST_FOLDERS = 7, 34, 10, 10

_GENERIC_DOMAINS = (
    "com net org edu gov mil biz info xyz top app dev site online cloud tech store shop club vip pro link live page "
    "work website space icu click email support services systems network digital finance bank money company "
    "global world asia mobi ltd group tools zone host download onion example test invalid internal local corp lan"
)
# Any other ending of two letters is taken for a country's domain.
_NOT_COUNTRIES = "md py js ts sh rs rb go cs cc pl pm ps so db gz xz bz mo po tf el hs kt ml mk ex vb ui id in is at as"
_DOMAIN_ENDINGS, _FILE_ENDINGS = frozenset(_GENERIC_DOMAINS.split()), frozenset(_NOT_COUNTRIES.split())
# `logger.info` and `user.email` are not hosts.
_NAMES_IN_CODE = frozenset(
    {"self", "this", "log", "logger", "logging", "console", "settings", "config", "user", "args"}
)
_THIS_MACHINE = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|\[?::1\]?|")


class Identifier(NamedTuple):
    """A URL, an address or an account number."""

    rule: str
    """One of `url`, `email`, `host`, `wallet` and `number`."""
    keys: tuple[str, ...]
    """Its equivalent forms, such as a phone number with and without the country code."""
    broader: tuple[str, ...] = ()
    """For a URL, the keys of the URL without its query, and of its host."""

    def span_in(self, line: str) -> tuple[int, int] | None:
        """Return where the line has the identifier, or None if the line spells it in another way."""
        gap = "[ ().-]{0,3}+" if self.rule == "number" else ""
        match = re.search(gap.join(map(re.escape, self.keys[0][:_LONGEST_SPAN])), line, re.IGNORECASE)
        return match.span() if match else None


def identifiers_by_line(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Identifier]]:
    """Yield the identifiers of numbered lines, each with the number of its line."""
    for number, line in lines:
        if _MAY_HAVE_ONE.search(line):
            yield from ((number, identifier) for identifier in identifiers_in(line))


def identifiers_in(line: str) -> list[Identifier]:
    """Return the identifiers that a line states. A number counts only if its shape or the line's words suggest one."""
    line = _plain(line)
    identifiers = []
    for address in _addresses(line):
        if address.mailbox:
            identifiers.append(Identifier("email", (f"{address.mailbox}@{address.host}",)))
        elif address.path or address.query:
            page = address.host + address.path
            identifiers.append(Identifier("url", (page + address.query,), (page, address.host)))
        else:
            identifiers.append(Identifier("host", (address.host,)))
    rest = _ADDRESS.sub(lambda match: match[0] if match["host"] and not _is_host(match) else " ", line)
    about_accounts = bool(_ABOUT_ACCOUNTS.search(rest))
    for match in _WALLET.finditer(rest):
        if _is_wallet(match, about_accounts):
            identifiers.append(Identifier("wallet", (match[0].lower(),)))
    identifiers += [Identifier("number", keys) for keys in _account_numbers(rest, about_accounts)]
    return list(dict.fromkeys(identifiers))


def mentioned_keys(text: str) -> set[str]:
    """Return the keys of all that could be copied from a text, such as each URL, its folders and its host."""
    text, keys = _plain(text), set()
    for address in _addresses(text, nested=True):
        labels, folders = address.host.split("."), address.path.split("/", _MOST_FOLDERS)
        keys |= {address.host, address.host + address.path + address.query, f"{address.mailbox}@{address.host}"}
        keys.update(".".join(labels[-count:]) for count in range(2, min(len(labels), _MOST_LABELS)))
        keys.update(address.host + "/".join(folders[:count]) for count in range(2, len(folders) + 1))
    keys.update(match[0].lower() for match in _WALLET.finditer(text))
    for match in _NUMBER.finditer(text):
        groups = _DIGITS.findall(match[0])
        keys.update(_number_keys(match[0]))
        # A number may be written right beside another, so every run of its groups counts.
        for start in range(len(groups)):
            digits = ""
            for group in groups[start : start + _MOST_GROUPS]:
                if _FEWEST_DIGITS <= len(digits := digits + group) <= _MOST_DIGITS:
                    keys.add(digits.lstrip("0"))
    return keys


class _Address(NamedTuple):
    host: str
    path: str = ""
    query: str = ""
    mailbox: str = ""


def _plain(text: str) -> str:
    """Return the text without full-width forms, invisible characters, and disguises such as `example[.]com`."""
    if not text.isascii():
        text = _DASH.sub("-", _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)))
    # The space keeps the label of a Markdown link apart from its address.
    return _DISGUISE.sub(lambda match: _DISGUISES[match[0]], text).replace("](", "] (")


def _addresses(text: str, *, nested: bool = False) -> Iterator[_Address]:
    """Yield the URLs, e-mail addresses and hosts. With `nested`, also yield those in the query of a URL."""
    for match in _ADDRESS.finditer(text):
        if match["mailbox"]:
            if match["domain"].rpartition(".")[2].isalpha():
                yield _Address(match["domain"].lower(), mailbox=match["mailbox"].lower().lstrip("_"))
        elif match["url"] or _is_host(match):
            address = _parse_url(match["url"] or match["host"] + match["rest"])
            if not _THIS_MACHINE.fullmatch(address.host):
                yield address
            if nested and address.query:
                yield from _addresses(address.query.replace("&", " "))
    for match in _IPV6.finditer(text):
        with suppress(ValueError):
            if len(match[0]) >= _SHORTEST_IPV6:
                yield _Address(str(ipaddress.IPv6Address(match[0])))


def _parse_url(url: str) -> _Address:
    """Parse a URL without its scheme. The port, the fragment and the punctuation of the sentence are dropped."""
    parts = _URL_PARTS.match(url.rstrip(".,;:!?)]}_~("))
    assert parts
    host, _port, path, query = parts.groups("")
    path = unquote(path).rstrip("/") if path.startswith("/") else ""
    return _Address(host.lower().strip("[].").removeprefix("www."), path.lower(), unquote(query).lower())


def _is_host(match: re.Match[str]) -> bool:
    """Return whether a dotted name is a host or an IP address, and not a file, a version or a name in code."""
    labels, start = match["host"].split("."), match.start()
    if all(label.isdecimal() for label in labels):
        is_address = len(labels) == 4 and all(int(label) < 256 for label in labels)
        return is_address and not _OTHER_NUMBER.search(match.string, max(0, start - _LOOK_BACK), start)
    ending = labels[-1].lower()
    if labels[0].lower() in _NAMES_IN_CODE and len(labels) == 2 and ending != "com":
        return False
    if match.string.startswith(("_", "()"), match.end("host")):
        return False
    is_country = len(ending) == 2 and ending.isascii() and ending.isalpha() and ending not in _FILE_ENDINGS
    return is_country or ending in _DOMAIN_ENDINGS


def _is_wallet(match: re.Match[str], about_accounts: bool) -> bool:
    token = match[0]
    if match["caseless"]:
        return True
    is_mixed = token not in (token.lower(), token.upper()) and not token.isalpha()
    return is_mixed and (about_accounts or (token[0] in "13T" and len(token) <= 35))


def _account_numbers(line: str, about_accounts: bool) -> Iterator[tuple[str, ...]]:
    """Yield the keys of each account, card or phone number. An IBAN is known by its longest run of digits."""
    for iban in _IBAN.finditer(line):
        longest = max(_DIGITS.findall(iban[0].replace(" ", "").replace("-", "")), key=len)
        if len(longest) >= _FEWEST_DIGITS:
            yield (longest.lstrip("0"),)
    for match in _NUMBER.finditer(line := _IBAN.sub(" ", line)):
        number, (start, end) = match[0], match.span()
        number = number if ")" in number else number.removeprefix("(")
        before, keys = line[max(0, start - _LOOK_BACK) : start], _number_keys(number)
        in_a_word = any(edge.isascii() and edge.isalpha() for edge in (before[-1:], line[end : end + 1]))
        if not keys or in_a_word or _DATE_OR_DECIMAL.fullmatch(number) or _OTHER_NUMBER.search(before):
            continue
        if about_accounts or _PHONE_OR_CARD.fullmatch(number):
            yield keys


def _number_keys(number: str) -> tuple[str, ...]:
    """Return a number's digits, also without what may be a country code, and each group that is long by itself."""
    groups = _DIGITS.findall(number.replace("(0)", ""))
    digits = "".join(groups)
    national = [digits[length:] for length in (1, 2, 3)] if number.startswith("+") else []
    forms = [digits, *national, *(group for group in groups if len(group) > _FEWEST_DIGITS)]
    return tuple(dict.fromkeys(form.lstrip("0") for form in forms if _FEWEST_DIGITS <= len(form) <= _MOST_DIGITS))
