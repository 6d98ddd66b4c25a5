import re
from string import Formatter

from babel.messages import mofile
from django.utils import translation
from django.utils.translation import pgettext

from console.web.common.labels import NAMES
from memory.access.audit import Action
from memory.access.roles import Role, Source
from memory.ledger.models import SEVERITIES
from memory.ledger.progress import Work
from tools import translations


def test_the_catalogue_is_complete_and_compiled():
    """If this fails, run `make translations`."""
    catalogue = translations.read_catalogue()
    assert translations.filled_too_early() == []
    assert {(m.id, m.context) for m in translations.messages_in_source()} == {(m.id, m.context) for m in catalogue}
    assert translations.untranslated(catalogue) == []
    assert translations.COMPILED.read_bytes() == translations.compiled(catalogue)
    with translations.COMPILED.open("rb") as file:
        assert mofile.read_mo(file)["Files"].string == "文件"


def test_each_translation_keeps_its_placeholders_and_markup():
    def parts(text):
        return sorted(
            [*re.findall(r"%\(\w+\)s|%|</?\w+>", text), *(str(f[1:]) for f in Formatter().parse(text) if f[1])]
        )

    for message in list(translations.read_catalogue())[1:]:
        english, chinese = (message.id[1], message.string[0]) if message.pluralizable else (message.id, message.string)
        assert parts(chinese) == parts(english), english


def test_every_name_of_the_domain_has_a_label():
    for kind, names in {"action": Action, "role": Role, "source": Source, "alert": SEVERITIES, "work": Work}.items():
        assert set(NAMES[kind]) == set(names)


def test_a_word_with_two_meanings_has_a_translation_for_each():
    with translation.override("zh-hans"):
        assert [pgettext(meaning, "Result") for meaning in ("verdict", "merged text")] == ["结果", "最终文本"]
        assert pgettext("diff layout", "Unified") != pgettext("step", "merge")
