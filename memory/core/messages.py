"""Messages for users, which the console can translate into the viewer's language."""

from collections.abc import Callable
from typing import Any, Self


class Message(str):
    """An English string that keeps its template and values for translation. Storing or joining it loses those."""

    template: str
    values: dict[str, Any]

    def __new__(cls, template: str, /, **values: Any) -> Self:
        message = super().__new__(cls, _fill(template, values))
        message.template, message.values = template, values
        return message


def translated(text: str, translate: Callable[[str], str]) -> str:
    """Return a `Message` translated with the function `translate`. A plain string is returned unchanged."""
    if not isinstance(text, Message):
        return text
    return _fill(translate(text.template), {name: translated(value, translate) for name, value in text.values.items()})


def _fill(template: str, values: dict[str, Any]) -> str:
    # Values may quote input with lone surrogates, which no response could encode.
    return (template.format_map(values) if values else template).encode(errors="backslashreplace").decode()
