"""Masks secrets in prompts and tool calls. A secret is recognised by its own shape, or by what stands before it."""

import re

MASK = "[masked]"

_SHAPES = [
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
    r"(?<![A-Za-z0-9])(?:"
    + "|".join(
        [
            r"sk-(?=[\w-]{0,60}\d)[\w-]{16,}|sk-(?:ant|proj)-[\w-]{8,}",  # Anthropic, OpenAI and many that follow them
            r"[sr]k_(?:live|test)_\w{10,}|whsec_[\w+/=]{16,}",  # Stripe, and webhook secrets
            r"gh[pousr]_\w{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt)-[\w.-]{16,}",
            r"xox[a-z]-[\w-]{10,}|xapp-[\w-]{10,}",  # Slack
            r"(?:AKIA|ASIA)[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,}|AKID[A-Za-z0-9]{28,}",  # AWS, Alibaba and Tencent
            r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",  # Google
            r"(?:hf|npm|gsk|r8|shpat|dop_v1)_[A-Za-z0-9]{30,}|(?:pypi|xai|pplx|tvly)-[\w-]{28,}|hvs\.[\w-]{20,}",
            r"SG\.[\w-]{16,}\.[\w-]{16,}|\d{8,10}:AA[\w-]{30,}",  # SendGrid and Telegram
            r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # A JSON Web Token
            r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
            r"pv_[\w-]{40,}",  # Pastview
        ]
    )
    + ")",
]
_NAME = (
    r"(?:passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|license|auth|signing|encryption|master|client|subscription)"
    r"[_ -]?key(?:[_-]data)?|(?-i:_KEY|(?:SECRET|PASSWORD|API_KEY)_[A-Z0-9_]{1,30})|secret[_-]key[_-]base)"
)
_QUOTED = r"""\\?"[^"\n]+"|'[^'\n]+'"""
_WORD = rf"""(?:{_QUOTED}|[^\s-]\S*)"""
# In a sentence or a table, only a word with a digit or a symbol is taken for a secret.
_ODD_WORD = r"(?=\S{0,200}[\d@#$%^&*_])\S+"
# An ampersand ends a value only where another parameter follows.
_VALUE = rf"""(?:{_QUOTED}|["']?[^\s&"'=](?:[^\s&"']|&(?!\w+=|&))*)"""
# Code and settings often have a variable, a call, a type or a constant where a secret could stand.
_CODE = (
    r"""["']?(?-i:\$[A-Z_]+(?![^\s"';])|\$\{\w+\}|\$\{\{)|[a-z_]+(?:\.[a-z_]+)*[(\[]["')]"""
    r"|(?:true|false|none|null|str|string)[,;)]?(?!\S)"
)
_PASSWORD_FLAGS = {
    r"(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump|restore)": "-p",
    r"sqlcmd|zip|unzip": "-P",
    r"redis-cli": "-a",
    r"ldap(?:search|add|modify|whoami)": "-w",
    r"secret set": "-b|--body",
}
# Each of these keeps its first group, and masks the rest.
_CONTEXTS = [
    r"(://[^\s/:@]*:)[^\s/]+(?=@)",
    r"(://)[\w-]{20,}(?=@)",
    r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|/bot/v2/hook/|/bot(?=\d{6,}:))[\w/:-]+",
    r"([?&#](?:key|sig|signature|auth|code|jwt|sid|session(?:_?id)?|x-(?:amz|goog)-signature)=)(?!\d{1,3}(?![^\s&]))[^\s&#\"']+",
    r"((?:authorization|cookie)[\"']?[ \t]*[:=][ \t]*[\"']?)[^\n\"']+",
    r"(\bbearer +)[\w.~+/=-]{12,}",
    rf"((?<!/etc/)(?<!unexpected ){_NAME}(?:\\?[\"']\]?)?[ \t]*(?::=|=>|[:=：])[ \t]*)(?!{_CODE}){_VALUE}",
    rf"({_NAME}(?:: \w+ = |[\"'], ?(?=[\"'][^\"'\n]{{1,200}}[\"']\))))(?:{_QUOTED})",  # A typed variable, or `define`
    rf"({_NAME}[\"']?,?\s+[\"']?value[\"']?: *){_VALUE}",  # The pairs of Kubernetes and AWS
    rf"({_NAME}>)[^<\s]+(?=</)",
    rf"(\"auth\": *|\bauth=\([^,\n]{{1,100}}, *|\b(?:password|identified by) (?='))(?:{_QUOTED})",
    r"(;pwd=|[ =]pass:)[^\s;\"']+",  # ODBC and OpenSSL
    rf"((?<![\w-])--[\w-]{{0,30}}{_NAME} +){_WORD}",
    rf"(\b(?:login \S+\s+password|requirepass|(?:configure set|(?-i:ENV)) [\w.]{{0,30}}{_NAME}) +){_WORD}",
    *(rf"(\b(?:{command})\b[^\n]{{0,300}}? (?-i:{flag}) +){_WORD}" for command, flag in _PASSWORD_FLAGS.items()),
    rf"(\becho (?:-n )?){_WORD}(?= \|[^\n]{{0,300}}?(?:--password-stdin|--with-token|sudo -S))",
    r"(\bcurl\b[^\n]{0,300}? (?:-u|--user) *[\"']?[^\s:]+:)[^\s\"']+",
    rf"(\b(?:mysql\w*\b[^\n]{{0,300}}? -p|sshpass -p *))(?:{_QUOTED}|\S+)",
    rf"({_NAME} (?:is|was) +)(?:{_QUOTED}|{_ODD_WORD})",
    rf"({_NAME}(?: {{2,}}|\t+))(?=\S{{8}}){_ODD_WORD}",
    r"((?:密码|口令|密钥|令牌)(?:是|为|[:=：]) *)[!-~]{4,}",
]


def mask_secrets(text: str) -> str:
    # Compiling the patterns takes a while, and most passes of sync have no text to mask.
    if text:
        text = re.sub("|".join(_SHAPES), MASK, text, flags=re.ASCII)
        for pattern in _CONTEXTS:
            text = re.sub(pattern, rf"\1{MASK}", text, flags=re.IGNORECASE | re.ASCII)
    return text
