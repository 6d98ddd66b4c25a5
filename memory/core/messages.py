"""Text for people, which the console can say in the viewer's language."""

from collections.abc import Callable
from typing import Any, Self


class Message(str):
    """An English string that remembers its template. Once stored or joined, it is a plain string again."""

    template: str
    values: dict[str, Any]

    def __new__(cls, template: str, /, **values: Any) -> Self:
        sentence = super().__new__(cls, _fill(template, values))
        sentence.template, sentence.values = template, values
        return sentence


def translated(text: str, translate: Callable[[str], str]) -> str:
    if not isinstance(text, Message):
        return text
    return _fill(translate(text.template), {name: translated(value, translate) for name, value in text.values.items()})


def _fill(template: str, values: dict[str, Any]) -> str:
    # Values quote input, which may hold lone surrogates that no response could encode.
    return (template.format_map(values) if values else template).encode(errors="backslashreplace").decode()
