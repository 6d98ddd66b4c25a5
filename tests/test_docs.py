"""Whatever a user can call or set is in the docs."""

import re
from argparse import SUPPRESS
from dataclasses import fields
from pathlib import Path

from django.core.management import load_command_class

from console.api.root import api
from console.cli import command_names
from console.sso import config as sso
from memory.access.audit import Action
from memory.core.limits import Limits

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*/*.md"))
ALL_PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "benchmarks/README.md", ROOT / "client/README.md"]


def section(name, heading):
    """Return the text under one second-level heading of a page of the manual."""
    parts = re.split(r"(?m)^## (.*)", (ROOT / "docs" / name).read_text())
    return dict(zip(parts[1::2], parts[2::2], strict=True))[heading]


def commands():
    return section("reference/commands-and-configuration.md", "Commands")


def test_every_command_is_documented():
    assert [name for name in command_names() if f"| `{name}" not in commands()] == []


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
    assert [option for option in options if not re.search(rf"{option}(?![\w-])", commands())] == []


def test_every_metric_is_documented(bench):
    names = re.findall(r"# TYPE (pastview_\w+)", bench.http.get("/metrics", headers=bench.headers).text)
    monitoring = section("operations/deployment.md", "Monitoring")
    assert len(names) > 10
    assert [name for name in names if f"`{name}`" not in monitoring] == []


def test_every_action_of_the_audit_log_is_documented():
    lines = section("guides/admin.md", "The audit log").splitlines()
    rows = [[re.findall(r"`(\w+)`", cell) for cell in line.split("|")[1:3]] for line in lines]
    listed = {f"{subject}.{verb}" for row in filter(None, rows) for subject in row[0] for verb in row[1]}
    assert set(Action) - listed == set()


def test_every_variable_is_documented():
    source = "".join(path.read_text() for folder in ("console", "memory") for path in (ROOT / folder).rglob("*.py"))
    variables = {
        *re.findall(r'"(PASTVIEW_[A-Z_]+)"', source),
        *(f"PASTVIEW_MAX_{f.name.upper()}" for f in fields(Limits)),
        *sso.VARIABLES,
    }
    configuration = section("reference/commands-and-configuration.md", "Configuration")
    assert [name for name in variables if f"`{name}`" not in configuration] == []


def test_every_route_is_documented():
    paths = api.get_openapi_schema(path_prefix="/api/v1/")["paths"]
    routes = [
        f"`{verb.upper()} {path.removeprefix('/api/v1').replace('/stores/{store}/', '/')}`"
        for path in paths
        for verb in paths[path]
    ]
    assert [route for route in routes if route not in section("reference/api.md", "Routes")] == []


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_between_pages_lead_somewhere():
    for source in ALL_PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text()):
            target = source.parent / name if name else source
            assert target.exists(), (source, name)
            assert not anchor or anchor in anchors_of(target), (source, name, anchor)


def test_the_readme_lists_every_page_of_the_manual():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in MANUAL if f"]({page.relative_to(ROOT)}) |" not in readme] == []


def test_the_source_and_test_paths_that_pages_name_exist():
    path = r"`((?:benchmarks|client|console|deploy|docs|memory|templates|tests|tools)/[\w./-]*|[\w./-]+\.py)`"
    named = {name for page in ALL_PAGES for name in re.findall(path, page.read_text())}
    assert len(named) > 20
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_pages_that_the_code_names_exist():
    folders = ["benchmarks", "console", "memory", "tools"]
    sources = [ROOT / "Makefile", *(path for folder in folders for path in (ROOT / folder).rglob("*.py"))]
    named = {name for source in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", source.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_architecture_page_names_every_package():
    page = (ROOT / "docs/development/architecture.md").read_text()
    packages = [path.parent for folder in ("memory", "console") for path in (ROOT / folder).glob("*/**/__init__.py")]
    areas = re.findall(r"(?m)^\| `(\w+)` \|", section("development/architecture.md", "The code"))
    listed = [path for path in packages if path.name not in ("migrations", "commands")]
    listed = [path for path in listed if not (path.parent.name in ("api", "web") and path.name in areas)]
    assert len(listed) > 40
    assert [path for path in listed if f"| `{path.relative_to(ROOT)}/` |" not in page] == []


def test_the_functions_and_classes_that_the_architecture_page_names_exist():
    page = " ".join((ROOT / "docs/development/architecture.md").read_text().split())
    placed = re.findall(r"`(\w+)`,? in `([\w/]+\.py)`", page)
    assert len(placed) > 20
    defined = {path: re.findall(r"(?:def|class) (\w+)", (ROOT / path).read_text()) for _, path in placed}
    assert [(name, path) for name, path in placed if name not in defined[path]] == []
