"""Finds secrets that have no format of their own, by the words around them: "the password is …", "API_KEY=…".

In "the password for staging is hunter22", the *label* is "password", the *value* is "hunter22", and the *gap* is the
text between them. The labels and the gap are matched in lower case.
"""

import re
from collections.abc import Iterator

from memory.text.checks.flags import Span, any_of

_PASSWORD_LABELS = any_of("""
    pass(?:word|wd|phrase|code| phrase)s?(?![a-z]), 密[码碼], 口令, 暗[号號], パスワード
""")
# These also have other meanings, so the value must follow at once.
_SHORT_LABELS = any_of("pass(?![a-z]), pwd?(?![a-z]), psk(?![a-z])")
_PIN_LABELS = any_of("pin(?![a-z])[码碼]?, (?:door|alarm|unlock|safe|recovery|backup) code")
_KEY_LABELS = any_of("""
    key(?![a-z]), token(?![a-z]), secret(?![a-z]), [密秘私][钥鑰], 金[钥鑰], 令牌, [凭憑][证證据據]
    授[权權][码碼], [权權]杖
""")
_LOGIN_LABELS = any_of("credentials?, creds, log ?in, sign in, [账帐帳賬][号號户戶], 登[录錄入]")
_LABEL = re.compile("|".join([_PASSWORD_LABELS, _SHORT_LABELS, _PIN_LABELS, _KEY_LABELS, _LOGIN_LABELS]))
_IS_PASSWORD, _IS_SHORT, _IS_PIN, _IS_KEY = map(re.compile, [_PASSWORD_LABELS, _SHORT_LABELS, _PIN_LABELS, _KEY_LABELS])
# A key with one of these before it names something, or is meant to be published.
_HARMLESS_KEY = re.compile(
    any_of(
        "public, publishable, pub, cache, primary, foreign, sort, partition, idempotency, host, gpg, page, s3, object"
    )
    + r"[ _-]?$"
)

_MARKUP = r"[\s*`\"'“”‘’「」『』\]()]*+"
_SIGNS = any_of("=>, :=, [:=|→—–], ->, -(?= )")
_VERBS = any_of(r"""
    \b(?:is|was|are|to|now|be|remains|reads|as|still|currently|just|use|it's)\b
    是, [为為], [改换換设設]成了?, 用, は
""")
# A gap of nothing but markup, signs and verbs: ": ", "** = `" or " is now ".
_DIRECT_GAP = re.compile(rf"{_MARKUP}(?:(?:{_SIGNS}|{_VERBS}){_MARKUP}){{0,3}}")
_ENDS_WITH_SIGN_OR_VERB = re.compile(rf"(?:{_SIGNS}|{_VERBS}){_MARKUP}$")
# The end of a sentence, a paragraph or a list item, beyond which a label does not reach.
_SENTENCE_END = re.compile(r"[.!?;]\s|[。;]|\n\s*\n|[^:=\s*]\s*\n\s*[-*#|\d]")
# After these words comes something about the secret, such as its hash or where it is kept.
_ASPECTS = any_of("""
    file, path, url, polic(?:y|ies), manager, length, field, format, algorithm, version, name, ids?, rules?, reset link
    文件, 路[径徑], 策略, 管理器, [长長]度, 格式, 算法, 版本, [规規][则則]
""")
# After these comes another sort of value: "the password's hash is …" or "the password is new, and the user is …".
_OTHER_VALUES = any_of(r"""
    hash, digest, \bsha-?\d*\b, fingerprint, commit, stored, kept, \bsee\b, example, 哈希, 指[纹紋], 存[在放], 保存
    例如, \b(?:user(?:name)?|ticket|issue|branch|id|host)(?: is)?\W*$
    (?:用[户戶]名|[账帐帳][号號]|工[单單])[是为為]?\W*$
""")
_ANOTHER_SUBJECT = re.compile(rf"^[ _的-]?{_ASPECTS}|{_OTHER_VALUES}")
# In "the password to db-01 is …", the first candidate is not the password.
_VALUE_FOLLOWS = re.compile(r"[`\"']?(?: is |: \S)")
_ENDS_LINE = re.compile(r"[ \r。]*(?:\n|\Z)")
# A word that describes a password or says where it is, as in "password: required" and "password: keychain".
_DESCRIPTION = re.compile(r"(?i)(?:ed|ing|al|ory|ive|ion|ment|ble|str|unknown|keychain|bitwarden|lastpass|keepass)$")
# A cell of a table's heading that ends with a label: `| Admin password |`.
_SECRET_COLUMN = re.compile(rf"\|[^|\n]{{0,20}}?(?:{_PASSWORD_LABELS}|token|api key|secret|密[钥鑰])[ *]{{0,40}}(?=\|)")
# The line under a table's heading: `|---|---|`.
_TABLE_RULER = re.compile(r"\n[ |:]*+-[ |:-]*+\r?(?=\n)")
_TABLE_ROW = re.compile(r"\n *+\|[^\n]*+")
# A candidate for a secret: ASCII between quotation marks, or a word that ends at a space, a quote, a comma, `=` or `|`.
# A class such as `[!#-&(-_a-~]` is printable ASCII without spaces and quotes.
_VALUE = re.compile(
    r"(?<=[`\"'“‘「『])[!#-&(-_a-~]{4,200}(?=[`\"'”’」』])|[\w!#$%&+/@^~<{\[.][!#-&(-+\--<>-_a-{}~]*+=*+", re.ASCII
)
# A gap and a quoted value that may have spaces: ` is "correct horse battery"`.
_QUOTED_PHRASE = re.compile(r"[*\"]{0,2}(?: is| ?[:=])[* ]{0,4}[`\"“]([!#-_a-~ ]{6,100})[`\"”]")
_LONGEST_GAP = 70
# `ada / hunter22` or `ada:hunter22`. The group is the password.
_USER_AND_PASSWORD = re.compile(
    r"(?<![\w/.@-])[\w.@-]{2,60}[`\"']?(?: / |[/:])[`\"']?([!#-&(-+\-.0-_a-~]{6,60}+)(?!/)", re.ASCII
)
# A value before its label, as in "use hunter22 as the password".
_USED_AS_PASSWORD = re.compile(
    r"([!#-&(-_a-~]{6,60})[`\"'”」]? ?"
    r"(?:(?:as|is) (?:the|my|your|our) (?:[\w-]+ ){0,2}|作?[为為是])$"
)
# A password in a command: `mysql -p…`, `sshpass -p …`, `redis-cli -a …`, `curl -u ada:…` or SQL's `IDENTIFIED BY …`.
_COMMAND_PASSWORD = re.compile(
    r"(?:mysql\w{0,8} [^\n]{0,100}?(?<= )-p|sshpass -p ?|redis-cli [^\n]{0,100}?-a "
    r"|curl [^\n]{0,100}?(?:-u|--user) [\"']?"
    r"[\w.@-]{1,60}:|identified by )[\"']?([!#-&(-_a-~]{6,100})"
)

_PLACEHOLDER = re.compile(
    any_of(r"""
        ^[<{\[], ^\$(?:[{(]|[\w:]+$), ^%[\w(]+[%)], ^\W*$, x{4}, \*{3}, \.\.\., 0{8}, example, placeholder, redacted
        change.?me, dummy, (?<![a-z])your, (?<![a-z])(?:fake|sample|here|todo|see|vault)(?![a-z])
        ^(?:my|the)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token)$
    """)
)
# A value that names something else: a URL, a path, a variable, code, a file, an e-mail address, a date, a version, a
# ticket, a quantity such as `12-character`, or an algorithm.
_REFERENCE = re.compile(
    any_of(r"""
        ://, ^[~.]{0,2}/[\w.-]+/, ^[~.]{1,2}/, ^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$, ^[A-Za-z_][\w.:-]*[(\[], \]\(
        ^[a-z_]+(?:[./:]+[A-Za-z_-]+\d?)+$, \.(?:md|txt|json|ya?ml|env|pem|py|sh|ps1|kdbx)$, ^[\w.+-]+@[\w-]+\.[a-z.]+$
        ^\d{4}-\d\d(?:-\d\d(?:T.*)?)?$, ^v?\d+(?:\.\d+)+$, ^[A-Z]+-\d+$, ^#\d+$, ^\d+[+%]?-?[a-z-]+$, ^arn:
        (?i:^(?:1password|argon2|pbkdf2|sha-?\d|aes-?\d|base64|oauth2|ed25519|utf-?8))
    """)
)
_WORDS = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
# The runs of letters or digits in a value. `parseHTML5` has three, and a random value has many short ones.
_PIECES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SEPARATORS = re.compile(r"[-_/.]")


def is_placeholder(value: str) -> bool:
    """Return whether the value only stands for a secret, as `<password>`, `$TOKEN` and `sk-xxxxxxxx` do."""
    return bool(_PLACEHOLDER.search(value.lower()))


def is_random(value: str) -> bool:
    """Return whether the value looks generated, and not like a name, a path or a date."""
    for part in _SEPARATORS.split(value):
        if len(part) < 8 or (part.isalpha() and part.islower()):
            continue
        pieces = len(_PIECES.findall(part))
        if pieces >= 4 and pieces * 3.6 >= len(part):
            return True
        if len(part) >= 16 and not any(word[-1].islower() for word in _WORDS.findall(part)) and len(set(part)) > 6:
            return True
        if len(part) >= 24 and pieces >= 4 and not part.isalpha():
            return True
    return False


def labelled_secrets(text: str) -> Iterator[Span]:
    """Yield the secrets that a label, a table's heading or a command marks as such."""
    # "İ" is the only letter whose lower case is longer, which would shift every position after it.
    lower = text.replace("İ", "I").lower()
    for label in _LABEL.finditer(lower):
        if span := _secret_near(label, text, lower):
            yield span
    yield from _table_cells(text, lower)
    if any(command in lower for command in ("mysql", "sshpass", "redis-cli", "curl ", "identified by")):
        for command in _COMMAND_PASSWORD.finditer(lower):
            if _is_password(text[command.start(1) : command.end(1)], is_certain=True):
                yield Span(*command.span(1), "password")


def _table_cells(text: str, lower: str) -> Iterator[Span]:
    """Yield the secrets in the columns of Markdown tables whose heading is a label."""
    position = 0
    for ruler in _TABLE_RULER.finditer(text):
        if ruler.start() < position:
            continue
        heading = lower[lower.rfind("\n", 0, ruler.start()) + 1 : ruler.start()][:1000]
        columns = {heading.count("|", 0, cell.start() + 1): cell[0] for cell in _SECRET_COLUMN.finditer(heading)}
        position = ruler.end()
        while columns and (row := _TABLE_ROW.match(text, position)):
            for column, cell in enumerate(row[0].split("|")):
                value = cell.strip(" `")
                if column in columns and _VALUE.fullmatch(value):
                    rule = "password" if _IS_PASSWORD.search(columns[column]) else "key"
                    if _is_password(value) if rule == "password" else _is_key(value):
                        start = position + cell.index(value)
                        yield Span(start, start + len(value), rule)
                position += len(cell) + 1
            position = row.end()


def _secret_near(label: re.Match[str], text: str, lower: str) -> Span | None:
    """Return the secret that belongs to a label, by the rule for that kind of label."""
    start, end = label.span()
    before = lower[max(0, start - 80) : start]
    if _IS_PASSWORD.match(label[0]):
        if (phrase := _QUOTED_PHRASE.match(text, end)) and _is_phrase(label[0], phrase[1]):
            return Span(*phrase.span(1), "password")
        return _value_after(end, text, lower, "password") or _password_before(start, text, before)
    # "monkey" has no label, but "apikey" and "myKey" have.
    is_inside_word = label[0].isascii() and before[-1:].isascii() and before[-1:].isalpha() and text[start].islower()
    if is_inside_word and not before.endswith(("api", "access", "secret", "auth", "app", "db")):
        return None
    if _IS_SHORT.match(label[0]):
        return _value_after(end, text, lower, "short")
    if _IS_PIN.match(label[0]):
        return _value_after(end, text, lower, "pin")
    if _IS_KEY.match(label[0]):
        return None if _HARMLESS_KEY.search(before[-16:]) else _value_after(end, text, lower, "key")
    return _login_after(end, text)


def _login_after(label_end: int, text: str) -> Span | None:
    """Return the password of a pair that follows a label, as in "login: ada / hunter22"."""
    line = text[label_end : label_end + _LONGEST_GAP + 60].partition("\n")[0]
    for pair in _USER_AND_PASSWORD.finditer(line):
        if (
            _is_password(pair[1])
            and not (pair[1].islower() and "-" in pair[1])
            and not _ANOTHER_SUBJECT.search(line[: pair.start()])
        ):
            start = label_end + pair.start(1)
            return Span(start, start + len(_trimmed(pair[1])), "password")
    return None


def _value_after(label_end: int, text: str, lower: str, label_kind: str) -> Span | None:
    """Return the secret that follows a label, either at once or after a few words and a sign or a verb."""
    for match in _VALUE.finditer(text, label_end, label_end + _LONGEST_GAP + 300):
        start = match.start()
        if start > label_end + _LONGEST_GAP:
            break
        is_quoted = text[start - 1] in "`\"'“‘「『"
        value = match[0] if is_quoted else _trimmed(match[0])
        if len(value) < 4 or (start == label_end and lower[start - 1].isascii()):
            continue
        gap = lower[label_end:start]
        is_direct = bool(_DIRECT_GAP.fullmatch(gap))
        if _SENTENCE_END.search(gap):
            break
        ends_with_sign_or_verb = bool(_ENDS_WITH_SIGN_OR_VERB.search(gap))
        if not is_direct and (label_kind == "short" or not ends_with_sign_or_verb or _ANOTHER_SUBJECT.search(gap)):
            continue
        if gap.strip(" `\"'") == "to" and _VALUE_FOLLOWS.match(text, start + len(value)):
            continue
        if label_kind == "key":
            is_secret = _is_key(value)
        elif label_kind == "pin":
            is_secret = value.isdigit() and len(value) <= 12 and (is_direct or " to " not in gap)
        elif label_kind == "short":
            is_secret = bool(gap.strip(" |*")) and not value.isdigit() and _is_password(value)
        else:
            is_assigned = is_direct and "\n" not in gap and ends_with_sign_or_verb
            stands_alone = len(value) >= (14 if " is" in gap else 8) and _ENDS_LINE.match(text, match.end())
            is_word = bool(stands_alone) and not _DESCRIPTION.search(value)
            is_secret = _is_password(value, is_certain=is_assigned and (is_quoted or is_word or value.count("-") > 2))
        if is_secret:
            return Span(start, start + len(value), "key" if label_kind == "key" else "password")
    return None


def _password_before(label_start: int, text: str, before: str) -> Span | None:
    """Return the password that precedes its label, as in "use hunter22 as the password"."""
    if match := _USED_AS_PASSWORD.search(before):
        start, end = (label_start - len(before) + position for position in match.span(1))
        if _is_password(text[start:end]):
            return Span(start, end, "password")
    return None


def _trimmed(value: str) -> str:
    """Return a value without the punctuation or emphasis that follows it in its sentence."""
    return value.rstrip(".,;:" if "(" in value else ".,;:)").removesuffix("**")


def _is_literal(value: str) -> bool:
    """Return whether the value could be the secret itself, and is no placeholder or reference to one."""
    return not is_placeholder(value) and not _REFERENCE.search(value)


def _is_phrase(label: str, quoted: str) -> bool:
    """Return whether quoted words are a password, and not a message such as "must not be empty"."""
    return " " in quoted and _is_literal(quoted) and ("phrase" in label or bool(re.search(r"[a-z][\d@$]", quoted)))


def _is_key(value: str) -> bool:
    return 16 <= len(value) <= 1000 and "|" not in value and is_random(value) and _is_literal(value)


def _is_password(value: str, *, is_certain: bool = False) -> bool:
    """Return whether the value could be a password. A plain word counts only with `is_certain`."""
    if not 6 <= len(value) <= 200 or not _is_literal(value):
        return False
    return is_certain or bool(re.search(r"\d|[!@#$%^&*+?~].|.[@#$%^&]", value)) or is_random(value)
