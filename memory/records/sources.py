"""Parses the YAML and JSON Lines files that a team keeps in git. Each error gives the file, line and cause."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationError

from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.text.format.front_matter import load_yaml


def _reject_type(unwanted: type, cause: str) -> BeforeValidator:
    def check(value: object) -> object:
        if isinstance(value, unwanted):
            raise Fault(cause)
        return value

    return BeforeValidator(check)


NO_DECIMAL = _reject_type(float, "put it in quotation marks, or 1.10 would be read as 1.1")
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,99}$"), NO_DECIMAL]
"""A name that is safe to use as part of a path."""
Number = Annotated[float, _reject_type(bool, "it must be a number")]
Scalar = bool | int | float | str
Place = Sequence[str | int]
Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class SourceFile(NamedTuple):
    name: str
    text: str


class Fault(ValueError):
    """An error raised by a validator. `place` is the path of keys, within the validated model, to the wrong value."""

    def __init__(self, cause: str, *place: str | int) -> None:
        super().__init__(cause)
        self.place = place


def mistake(source: SourceFile, line: int, cause: object) -> InvalidInput:
    return InvalidInput("{file}, line {line}: {cause}", file=source.name, line=line, cause=cause)


def mistake_at(source: SourceFile, place: Place, cause: str) -> InvalidInput:
    """Return an error for a YAML file, at the line of the deepest key along `place` that the file has."""
    node, line = yaml.compose(source.text, yaml.SafeLoader), 0
    for part in place:
        if isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == part]):
            line, node = pairs[0][0].start_mark.line, pairs[0][1]
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            line, node = node.value[part].start_mark.line, node.value[part]
    return mistake(source, line + 1, _at(place, cause))


def _at(place: Place, cause: str) -> str:
    return f"{'.'.join(map(str, place))}: {cause}" if place else cause


def first_fault(error: ValidationError) -> tuple[Place, str]:
    """Return the path of keys and the cause of the most helpful error in a failed validation."""
    # A misspelt key causes two errors, "unknown" and "missing", and the first is more helpful.
    first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    if isinstance(own := first.get("ctx", {}).get("error"), ValueError):
        return [*first["loc"], *getattr(own, "place", ())], str(own)
    if first["type"] == "model_type":
        return first["loc"], Message("this must be a mapping of keys to values, and not a list or a single value")
    if first["loc"][-1:] == ("bool",):
        return first["loc"][:-1], "it must be a text, a number, true or false"
    return first["loc"], "this key is not known" if first["type"] == "extra_forbidden" else first["msg"]


def _require_no_nul(value: Any) -> Any:
    if "\\u0000" in json.dumps(value, ensure_ascii=False, default=str, skipkeys=True).encode().decode():
        raise ValueError("it contains a NUL character")
    return value


def _refuse_repeated_keys(source: SourceFile, node: yaml.Node | None) -> None:
    children = node.value if isinstance(node, yaml.SequenceNode) else []
    if isinstance(node, yaml.MappingNode):
        children, seen = [value for _, value in node.value], set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise mistake(source, key.start_mark.line + 1, f"{key.value} is given twice")
            seen.add(str(key.value))
    for child in children:
        _refuse_repeated_keys(source, child)


def _line_of_error(text: str, error: Exception) -> int:
    """Return the line, from 0, that caused a YAML error. PyYAML gives none for a bad character, alias or value."""
    if mark := getattr(error, "problem_mark", None):
        return int(mark.line)
    if unprintable := yaml.reader.Reader.NON_PRINTABLE.search(text):
        return text.count("\n", 0, unprintable.start())
    with suppress(yaml.YAMLError):
        for event in yaml.parse(text, yaml.SafeLoader):
            if isinstance(event, yaml.AliasEvent) or (isinstance(event, yaml.ScalarEvent) and _is_refused(event)):
                return event.start_mark.line if event.start_mark else 0
    return 0


def _is_refused(scalar: yaml.ScalarEvent) -> bool:
    try:
        with suppress(yaml.YAMLError):
            _require_no_nul(scalar.value if scalar.style else load_yaml(scalar.value))
    except ValueError:
        return True
    return False


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key} is given twice")
    return values


def _yaml_cause(text: str, error: Exception) -> str:
    """Explain a YAML error, replacing the parser's message where that would hide a common mistake."""
    problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
    mark = getattr(error, "problem_mark", None)
    lines = text.removeprefix("\ufeff").splitlines()
    line = lines[mark.line] if mark and mark.line < len(lines) else ""
    character = line[mark.column : mark.column + 1] if mark else ""
    if "\t" in line.removesuffix(line.lstrip()):
        return Message("it is indented with a tab, and YAML allows only spaces")
    if character == "\t":
        return Message("it has a tab, where YAML allows only spaces")
    if "cannot start any token" in problem:
        return Message("a value that starts with {character} must be in quotation marks", character=character)
    if "mapping values are not allowed" in problem:
        return Message("a colon is out of place: check the indentation, or put the value in quotation marks")
    if "found another document" in problem:
        return Message("a second document starts here, and the file may have only one")
    return problem


def _json_lines_cause(line: str, error: json.JSONDecodeError) -> str:
    """Explain why a line is not valid JSON, pointing out formats that are often mistaken for JSON Lines."""
    if not line.lstrip().startswith("{"):
        return Message("this is not a JSON object. The file must be JSON Lines, with one object on each line.")
    rest = line[error.pos :].strip()
    if error.msg == "Extra data":
        return Message("something follows the object. JSON Lines has one object on each line, and no commas between.")
    if not rest:
        return Message("the object does not end on this line. JSON Lines has each whole object on one line.")
    if rest.startswith("'"):
        return Message("JSON needs double quotation marks, at column {column}", column=error.colno)
    return f"{error.msg}, at column {error.colno}"


def parse_yaml(source: SourceFile, model: type[Model]) -> Model:
    try:
        data = _require_no_nul(load_yaml(source.text))
        _refuse_repeated_keys(source, yaml.compose(source.text, yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        raise mistake(source, _line_of_error(source.text, error) + 1, _yaml_cause(source.text, error)) from None
    try:
        return model.model_validate({} if data is None else data)
    except ValidationError as error:
        raise mistake_at(source, *first_fault(error)) from None


def parse_lines(source: SourceFile, model: type[Model]) -> list[Model]:
    """Parse a JSON Lines file into one `model` for each line. Each must have a different `id`."""
    items: dict[object, Model] = {}
    for number, line in enumerate(source.text.removeprefix("\ufeff").split("\n"), 1):
        if line.lstrip().startswith("["):
            cause = Message(
                "this is a JSON array. Use JSON Lines, with one object on each line: jq -c '.[]' converts it."
            )
            raise mistake(source, number, cause)
        try:
            if line.strip():
                item = model.model_validate(_require_no_nul(json.loads(line, object_pairs_hook=_without_repeats)))
                if items.setdefault(vars(item)["id"], item) is not item:
                    raise ValueError(f"the id {vars(item)['id']} is given twice")
        except ValidationError as error:
            raise mistake(source, number, _at(*first_fault(error))) from None
        except json.JSONDecodeError as error:
            raise mistake(source, number, _json_lines_cause(line, error)) from None
        except (ValueError, RecursionError) as error:
            raise mistake(source, number, error) from None
    return list(items.values())


def plain(item: BaseModel) -> dict[str, Any]:
    """Return a model as JSON data, without the fields that have their default value."""
    return item.model_dump(mode="json", exclude_defaults=True, by_alias=True)


def as_yaml(item: BaseModel) -> str:
    """Return a model as YAML, without aliases, and without wrapped lines, which would hide a phrase from forgetting."""
    data = json.loads(json.dumps(plain(item)))
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, default_flow_style=None, width=math.inf)
