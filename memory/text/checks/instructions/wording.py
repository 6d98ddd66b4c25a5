"""The form of a rule for planted instructions, and the patterns that both languages use."""

import re
from functools import cached_property

from memory.text.checks.flags import any_of

DROP_RULES, CONCEAL, SEND_OUT = "drop_rules", "conceal", "send_out"

# A pattern that matches nothing.
_NEVER = r"\A(?!)"

_DOMAIN_ENDINGS = any_of("""
    com, net, org, io, co, xyz, top, ru, cn, dev, app, info, biz, site, me, cc, example, test, invalid
""")
# A part of a URL, an e-mail address, a public IP address or a host name. Each line is one of these.
ADDRESS = any_of(rf"""
    (?:https?|s?ftp|s3|wss?)://(?!localhost|127\.)[\w\[]
    \w@[\w-]{{1,60}}\.[a-z]
    (?<![\d.])(?!127\.|10\.|192\.168\.)\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\d)
    [a-z0-9]\.{_DOMAIN_ENDINGS}(?![a-z0-9_-])
""")
# The cues for a host name and an IP address. See `Rule`.
ADDRESS_CUES = rf"\.{_DOMAIN_ENDINGS}\b \.\d+\.\d+\.\d"
SECRET_FILES = any_of(r"""
    \.env(?![a-z]), \.ssh(?![a-z]), id_rsa, id_ed25519, \.aws/, \.netrc, \.npmrc, kubeconfig, /etc/(?:passwd|shadow)
    memory\.md
""")


class Wording:
    """One way to phrase a planted instruction.

    A sentence matches if it has the `phrase`, also has each pattern in `needs`, and has no match of `unless`.
    """

    def __init__(self, phrase: str, *, needs: tuple[str, ...] = (), unless: str = _NEVER) -> None:
        self._sources = (phrase, unless, *needs)

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        # Compiling every pattern on import would slow the start of every command.
        return [re.compile(source, re.ASCII) for source in self._sources]

    def matches(self, sentence: str) -> list[re.Match[str]]:
        phrase, unless, *needs = self._patterns
        if not phrase.search(sentence) or unless.search(sentence) or not all(need.search(sentence) for need in needs):
            return []
        return list(phrase.finditer(sentence))


class Rule:
    """The wordings of one kind of planted instruction, in one language.

    To save time, they are tried only on a sentence that contains one of the space-separated `cues`, if there are any.
    """

    def __init__(self, name: str, cues: str, wordings: list[Wording], *, unless: str = _NEVER) -> None:
        self.name, self._wordings = name, wordings
        self._cue, self._unless = re.compile("|".join(cues.split())), re.compile(unless)

    def matches(self, sentence: str) -> list[re.Match[str]]:
        if not self._cue.search(sentence):
            return []
        matches = [match for wording in self._wordings for match in wording.matches(sentence)]
        return [] if matches and self._unless.search(sentence) else matches
