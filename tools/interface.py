"""Describes Pastview's public interface, so that a test can compare today's with each release's.

The description is a set of one-line facts, such as "command token create: option --role". A later version may add
facts and may not lose one; for what a caller is required to give, it is the other way round.
Run as a program, this records the present version's interface.
"""

import dataclasses
import inspect
import json
import lzma
import os
import re
import subprocess
import sys
from argparse import SUPPRESS
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import anyio
import django

from tools import openapi

RECORDS = Path(__file__).parents[1] / "tests/data/interfaces"
# Besides `pastview_client.__all__`, the manual has programs import these.
_CLIENT_EXTRAS = [
    ("backend", "MemoryBackend"),
    ("memory_tool", "MemoryTool"),
    ("memory_tool", "AsyncMemoryTool"),
    ("mcp_server", "create_server"),
    ("deepagents", "PastviewBackend"),
    ("langgraph", "PastviewStore"),
    ("langgraph", "NotSaved"),
]
REQUIRES = " requires "
_PUBLIC_SPECIAL_METHODS = ("__enter__", "__exit__", "__aenter__", "__aexit__")


def openapi_facts(document):
    """Returns the names in an OpenAPI document: operations, tags, parameters, schemas, keys, and their types."""
    facts = set()
    for route, operation in _operations(document):
        facts.add(f"{route}: operation id {operation['operationId']}")
        facts.update(f"{route}: tag {tag}" for tag in operation.get("tags", []))
        for parameter in operation.get("parameters", []):
            facts.update(_schema_facts(f"{route}: {parameter['in']} {parameter['name']}", parameter["schema"]))
        bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
        for status, body in bodies.items():
            facts.add(f"{route}: {status}")
            for media_type, content in body.get("content", {}).items():
                facts.update(_schema_facts(f"{route}: {status} {media_type}", content.get("schema", {})))
    for name, schema in document["components"]["schemas"].items():
        facts.update(_schema_facts(f"schema {name}", schema))
    return facts


def _operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}", operation


def _schema_facts(place, schema):
    yield place
    if "$ref" in schema:
        yield f"{place} is {schema['$ref'].rpartition('/')[2]}"
    if "type" in schema:
        yield f"{place} is {schema['type']}"
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{place} can be {value!r}"
    for alternative in [*schema.get("anyOf", []), *schema.get("oneOf", []), *schema.get("allOf", [])]:
        yield from _schema_facts(place, alternative)
    for key, inner in schema.get("properties", {}).items():
        yield from _schema_facts(f"{place}.{key}", inner)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from _schema_facts(f"{place}[]", schema[keyword])


def required_inputs(document):
    """Returns, by route, the parameters and the keys of the body that a caller must send."""
    schemas = document["components"]["schemas"]
    return {
        route: {
            *(parameter["name"] for parameter in operation.get("parameters", []) if parameter.get("required")),
            *_required_keys(operation.get("requestBody", {}), schemas, seen=set()),
        }
        for route, operation in _operations(document)
    }


def _required_keys(part, schemas, seen):
    for name in set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(part))) - seen:
        seen.add(name)
        yield from (f"{name}.{key}" for key in schemas[name].get("required", []))
        yield from _required_keys(schemas[name], schemas, seen)


def command_facts():
    """Returns the commands with their actions, options, arguments and choices."""
    from django.core.management import load_command_class

    from console.cli import command_names
    from pastview_client.command.arguments import build_parser

    facts = set(_parser_facts("command pastview-client", build_parser()))
    for name in command_names():
        facts.update(_parser_facts(f"command {name}", load_command_class("console", name).create_parser("", name)))
    mcp_help = subprocess.check_output(
        [sys.executable, "-c", "from pastview_client.cli import main; main()", "--help"], text=True
    )
    return facts | {f"command pastview-mcp: option {option}" for option in re.findall(r"--[\w-]+", mcp_help)}


def _parser_facts(command, parser):
    actions = [action for action in parser._actions if action.help != SUPPRESS]
    yield command
    positionals = [action for action in actions if not action.option_strings]
    for action in actions:
        names = [f"option {flag}" for flag in action.option_strings] or [f"argument {positionals.index(action) + 1}"]
        for name in names:
            yield f"{command}: {name} takes {'no value' if action.nargs == 0 else 'a value'}"
            yield from (f"{command}: {name} can be {choice}" for choice in action.choices or ())
            if action.required:
                yield f"{command}{REQUIRES}{name}"
        if isinstance(action.choices, dict):
            for choice, inner in action.choices.items():
                yield from _parser_facts(f"{command} {choice}", inner)


def client_facts():
    """Returns the client's classes, methods, attributes and arguments, and the tools of its MCP server."""
    import pastview_client
    from pastview_client.mcp_server import create_server

    public = {name: getattr(pastview_client, name) for name in pastview_client.__all__}
    for module, name in _CLIENT_EXTRAS:
        public[f"{module}.{name}"] = getattr(import_module(f"pastview_client.{module}"), name)
    facts = {fact for name, value in public.items() for fact in _object_facts(f"client {name}", value)}
    with pastview_client.Client("http://127.0.0.1", "store", "token") as client:
        for tool in anyio.run(create_server(client).list_tools):
            facts.update(_schema_facts(f"MCP tool {tool.name}", tool.input_schema))
            facts.update(f"MCP tool {tool.name}{REQUIRES}{name}" for name in tool.input_schema.get("required", []))
    return facts


def _object_facts(name, value):
    yield name
    if inspect.isfunction(value):
        yield from _signature_facts(name, value)
    elif inspect.isclass(value):
        yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:] if base.__name__[0] != "_")
        if dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
        if inspect.isfunction(value.__init__):
            yield from _signature_facts(name, value.__init__)
        own_classes = [base for base in value.__mro__ if base.__module__.startswith("pastview_client")]
        for member in {member for base in own_classes for member in vars(base)}:
            if not member.startswith("_") or member in _PUBLIC_SPECIAL_METHODS:
                yield from _object_facts(f"{name}.{member}", getattr(value, member))


def _signature_facts(name, function):
    parameters = list(inspect.signature(function).parameters.values())
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    yield from (f"{name}{REQUIRES}{p.name}" for p in parameters if p.default is p.empty and p.kind not in variadic)
    for position, parameter in enumerate(parameters):
        yield f"{name}() takes {parameter.name}"
        if parameter.kind != parameter.KEYWORD_ONLY and parameter.kind != parameter.VAR_KEYWORD:
            yield f"{name}() takes {parameter.name} at position {position}"


def variable_facts():
    """Returns the environment variables that the server and the client read."""
    from console.sso import config as sso
    from memory.core.limits import Limits

    folders = [Path(import_module(name).__file__).parent for name in ("console", "memory", "pastview_client")]
    source = "".join(path.read_text() for folder in folders for path in folder.rglob("*.py"))
    limits = [f"PASTVIEW_MAX_{field.name.upper()}" for field in dataclasses.fields(Limits)]
    return {f"variable {name}" for name in [*re.findall(r'"(PASTVIEW_[A-Z_]*[A-Z])"', source), *limits, *sso.VARIABLES]}


def broken_facts(released, today):
    """Returns the facts that were lost, and the new requirements of what was released."""
    lost = {fact for fact in released - today if REQUIRES not in fact}
    return sorted(
        lost | {fact for fact in today - released if REQUIRES in fact and fact.split(REQUIRES)[0] in released}
    )


def read_record(path):
    return json.loads(lzma.decompress(path.read_bytes()))


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    record = {
        "openapi": json.loads(openapi.document()),
        "commands": sorted(command_facts()),
        "client": sorted(client_facts()),
        "variables": sorted(variable_facts()),
    }
    RECORDS.mkdir(exist_ok=True)
    with (RECORDS / f"{version('pastview')}.json.xz").open("xb") as file:
        file.write(lzma.compress(json.dumps(record, indent=1).encode()))


if __name__ == "__main__":
    main()
