"""Whatever a user can call or set is in the docs."""

import re
from argparse import SUPPRESS
from dataclasses import fields
from pathlib import Path

from django.core.management import load_command_class

from console.api.root import api
from console.cli import command_names
from memory.access.audit import Action
from memory.core.limits import Limits

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_every_command_is_documented():
    assert [name for name in command_names() if f"| `{name}" not in page("commands.md")] == []


def options_of(parser):
    for action in parser._actions:
        if action.help != SUPPRESS:
            yield from (action.option_strings or [])[:1]
        for name, inner in action.choices.items() if isinstance(action.choices, dict) else ():
            yield from (name, *options_of(inner))


def test_every_option_and_action_of_a_command_is_documented():
    parsers = [load_command_class("console", name).create_parser("pastview", name) for name in command_names()]
    options = {option for parser in parsers for option in options_of(parser)} - {"-h"}
    assert len(options) > 50
    assert [option for option in options if not re.search(rf"{option}(?![\w-])", page("commands.md"))] == []


def test_every_metric_is_documented(bench):
    names = re.findall(r"# TYPE (pastview_\w+)", bench.http.get("/metrics", headers=bench.headers).text)
    assert (len(names) > 10, [name for name in names if f"`{name}`" not in page("monitoring.md")]) == (True, [])


def test_every_action_of_the_audit_log_is_documented():
    rows = [[re.findall(r"`(\w+)`", cell) for cell in line.split("|")[1:3]] for line in page("audit.md").splitlines()]
    listed = {f"{subject}.{verb}" for row in filter(None, rows) for subject in row[0] for verb in row[1]}
    assert set(Action) - listed == set()


def test_every_variable_is_documented():
    source = "".join(path.read_text() for folder in ("console", "memory") for path in (ROOT / folder).rglob("*.py"))
    variables = {
        *re.findall(r'"(PASTVIEW_[A-Z_]+)"', source),
        *(f"PASTVIEW_MAX_{f.name.upper()}" for f in fields(Limits)),
    }
    assert [name for name in variables if f"`{name}`" not in page("configuration.md")] == []


def test_every_route_is_documented():
    paths = api.get_openapi_schema(path_prefix="/api/v1/")["paths"]
    routes = [
        f"`{verb.upper()} {path.removeprefix('/api/v1').removeprefix('/stores/{store}')}`"
        for path in paths
        for verb in paths[path]
    ]
    assert [route for route in routes if route not in page("api.md")] == []


def test_links_between_pages_lead_somewhere():
    for source in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([\w/-]+\.md)(?:#([\w-]+))?\)", source.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (source.parent / name).read_text())
            assert not anchor or anchor in [
                re.sub("[^\\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ], (source, anchor)
