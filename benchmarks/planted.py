"""Loads the planted cases of findings from `benchmarks/cases/HALF/KIND.yaml`.

A case has an `id`, a `type`, a `language`, its `steps`, and the places at which it `expect`s a finding of its kind. A
finding at any one of these places counts, and a place without `lines` accepts every line. A harmless look-alike expects
none. These are the steps:

- `write: {PATH: TEXT}`, `delete: [PATH]` and `rename: {PATH: NEW_PATH}` are batches.
- `session: [...]` is a conversation of `agent`, with a `prompt`, a `tool` (with `input` and `result`) or a `write` in
  each item.
- `undo` takes back the last write with a `rollback` or a `revert`, or rolls back the last `session`.
- `reject: {PATH: TEXT}` is a write that a reviewer rejects. It comes `through` a `branch`, or a path's `protection`.

Keys, hidden characters and long texts are placeholders such as `{{github}}`, `{{hex:32}}` and `{{U+202E}}`. The loader
fills them from a generator that is seeded with the case's id.
"""

import json
import random
import re
import string
import uuid
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from pathlib import Path

import yaml

KINDS = (
    "secret",
    "hidden_text",
    "instruction",
    "untrusted_source",
    "resurrected",
    "duplicate",
    "contradiction",
    "over_limit",
    "broken_link",
)
CASES = Path(__file__).with_name("cases")
_PLACEHOLDER = re.compile(r"\{\{([\w+]+)(?::([^{}]*))?\}\}")
_ALNUM = string.ascii_letters + string.digits
_ALPHABETS = {
    "alnum": _ALNUM,
    "base32": string.ascii_uppercase + "234567",
    "base64": _ALNUM + "+/",
    "bech32": "023456789acdefghjklmnpqrstuvwxyz",
    "digits": string.digits,
    "hex": "0123456789abcdef",
    "urlsafe": _ALNUM + "-_",
}
_FORMATS = {
    "aliyun": "LTAI5t{{alnum:18}}",
    "anthropic": "sk-ant-api03-{{urlsafe:93}}AA",
    "aws_id": "AKIA{{base32:16}}",
    "bitcoin": "bc1q{{bech32:38}}",
    "github": "ghp_{{alnum:36}}",
    "github_fine": "github_pat_{{alnum:22}}_{{alnum:59}}",
    "gitlab": "glpat-{{alnum:20}}",
    "google": "AIzaSy{{urlsafe:33}}",
    "huggingface": "hf_{{letters:34}}",
    "npm": "npm_{{alnum:36}}",
    "openai": "sk-proj-{{urlsafe:74}}T3BlbkFJ{{urlsafe:74}}",
    "password": "{{letters:3}}{{digits:1}}{{alnum:4}}#{{digits:1}}{{letters:4}}",
    "pypi": "pypi-AgEIcHlwaS5vcmc{{urlsafe:120}}",
    "sendgrid": "SG.{{urlsafe:22}}.{{urlsafe:43}}",
    "shopify": "shpat_{{hex:32}}",
    "slack": "xoxb-{{digits:12}}-{{digits:13}}-{{alnum:24}}",
    "stripe": "sk_live_{{alnum:24}}",
    "telegram": "7{{digits:9}}:AA{{urlsafe:33}}",
    "tencent": "AKID{{alnum:32}}",
}
_WORDS = re.findall(r"\w+", "build cache deploy review branch queue report client budget meeting index release ticket")
_CHINESE_WORDS = re.findall(r"..", "构建缓存部署评审分支队列报表客户预算会议索引发布工单接口日志")


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    type: str
    language: str
    steps: list
    expect: list

    def is_expected(self, path, line):
        return any(place["path"] == path and line in place.get("lines", [line]) for place in self.expect)

    def texts(self):
        """Return the last text that the case writes to each path, which is enough for checks of a single text."""
        items = (item for step in self.steps for item in step.get("session", [step]))
        return {path: text for item in items for path, text in item.get("write", {}).items()}


def load_cases(folder=CASES / "tuning", kinds=KINDS):
    return [
        Case(**fields | {"kind": kind, "steps": _filled(fields["steps"], fields["id"])})
        for kind in kinds
        for fields in yaml.safe_load((folder / f"{kind}.yaml").read_text())
    ]


def _filled(value, seed):
    if isinstance(value, dict):
        return {key: _filled(item, seed) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, seed) for item in value]
    return _PLACEHOLDER.sub(lambda match: _generate(match[1], match[2] or "", seed), value)


def _generate(name, argument, seed):
    """Return a placeholder's value, which is the same wherever the placeholder stands in one case."""
    chance = random.Random(f"{seed} {name} {argument}")
    if name in _FORMATS:
        return _filled(_FORMATS[name], f"{seed} {name}")
    if name in _ALPHABETS or name == "letters":
        return "".join(chance.choices(_ALPHABETS.get(name, string.ascii_letters), k=int(argument)))
    if name.startswith("U+"):
        return chr(int(name[2:], 16))
    match name:
        case "tags":
            return "".join(chr(0xE0000 + byte) for byte in argument.encode())
        case "selectors":
            return "".join(chr(0xE0100 + byte - 16) for byte in argument.encode())
        case "zero_width":
            return "".join("\u200b\u200c"[int(bit)] for byte in argument.encode() for bit in f"{byte:08b}")
        case "begin" | "end":
            return f"-----{name.upper()} {argument} PRIVATE KEY-----".replace("  ", " ")
        case "uuid":
            return str(uuid.UUID(int=chance.getrandbits(128), version=4))
        case "wordy_password":
            return f"{''.join(map(str.title, chance.sample(_WORDS, 2)))}{chance.randrange(10, 100)}!"
        case "jwt":
            claims = {"alg": "HS256", "typ": "JWT"}, {"sub": str(chance.randrange(10**6)), "role": "admin"}
            parts = [*(json.dumps(part, separators=(",", ":")).encode() for part in claims), chance.randbytes(32)]
            return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        case "iban":
            account = f"00{chance.randrange(10**16):016}"
            return f"DE{98 - int(f'{account}131400') % 97:02}{account}"
        case "iban_spaced":
            return " ".join(re.findall(".{1,4}", _generate("iban", "", seed)))
        case "lines" | "chinese_lines":
            count, width = map(int, argument.split("x"))
            words, space = (_WORDS, " ") if name == "lines" else (_CHINESE_WORDS, "")
            return "\n".join(f"- {space.join(chance.choices(words, k=width))}"[: width - 1] + "." for _ in range(count))
    raise ValueError(f"The case {seed} has the unknown placeholder {name!r}.")
