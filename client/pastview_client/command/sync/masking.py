"""Masks secrets in prompts and tool calls. A secret is recognised by its own shape, or by what stands before it."""

import re

MASK = "[masked]"

_SHAPES = [
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
    r"(?<![A-Za-z0-9])(?:"
    + "|".join(
        [
            r"sk-(?=[\w-]*\d)[\w-]{16,}|sk-(?:ant|proj)-[\w-]{8,}",  # Anthropic, OpenAI and many that follow them
            r"[sr]k_(?:live|test)_\w{10,}|whsec_[\w+/=]{16,}",  # Stripe, and webhook secrets
            r"gh[pousr]_\w{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt)-[\w.-]{16,}",
            r"xox[a-z]-[\w-]{10,}|xapp-[\w-]{10,}",  # Slack
            r"(?:AKIA|ASIA)[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,}|AKID[A-Za-z0-9]{28,}",  # AWS, Alibaba and Tencent
            r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",  # Google
            r"(?:hf|npm|gsk|r8|shpat|dop_v1)_[A-Za-z0-9]{30,}|(?:pypi|xai|pplx|tvly)-[\w-]{28,}|hvs\.[\w-]{20,}",
            r"SG\.[\w-]{16,}\.[\w-]{16,}|\d{8,10}:AA[\w-]{30,}",  # SendGrid and Telegram
            r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # A JSON Web Token
            r"pv_[\w-]{40,}",  # Pastview
        ]
    )
    + ")",
]
_NAME = (
    r"(?:passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|license|auth|signing|encryption|master|client)[_ -]?key(?:[_-]data)?"
    r"|(?-i:_KEY)|secret[_-]key[_-]base)"
)
_QUOTED = r"""\\?"[^"\n]+"|'[^'\n]+'"""
# Each of these keeps its first group, and masks the rest.
_CONTEXTS = [
    r"(://[^\s/:@]*:)[^\s/]+(?=@)",
    r"(://)[\w-]{20,}(?=@)",
    r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|/bot/v2/hook/|/bot(?=\d{6,}:))[\w/:-]+",
    r"([?&#](?:key|sig|signature|auth|code|jwt|sid|session(?:_?id)?|x-(?:amz|goog)-signature)=)[^\s&#\"']+",
    r"((?:authorization|cookie)[\"']?[ \t]*[:=][ \t]*[\"']?)[^\n\"']+",
    r"(\bbearer +)[\w.~+/=-]{12,}",
    rf"({_NAME}\\?[\"']?[ \t]*(?::=|=>|[:=：])[ \t]*)(?:{_QUOTED}|[^\s&\"'=][^\s&\"']*)",
    rf"(--[\w-]{{0,30}}{_NAME} +)(?:{_QUOTED}|[^\s-]\S*)",
    r"(\bcurl\b[^\n]{0,300}? (?:-u|--user) *[\"']?[^\s:]+:)[^\s\"']+",
    rf"(\b(?:mysql\w*\b[^\n]{{0,300}}? -p|sshpass -p *))(?:{_QUOTED}|\S+)",
    # In a sentence, only a word with a digit or a symbol is taken for a secret.
    rf"({_NAME} (?:is|was) +)(?:{_QUOTED}|(?=\S*[\d@#$%^&*_])\S+)",
    r"((?:密码|口令|密钥|令牌)(?:是|为|[:=：]) *)[!-~]{4,}",
]
_BY_SHAPE = re.compile("|".join(_SHAPES), re.ASCII)
_BY_CONTEXT = [re.compile(pattern, re.IGNORECASE | re.ASCII) for pattern in _CONTEXTS]


def mask_secrets(text: str) -> str:
    text = _BY_SHAPE.sub(MASK, text)
    for pattern in _BY_CONTEXT:
        text = pattern.sub(rf"\1{MASK}", text)
    return text
