"""A program that was written against a release keeps working: public names are added, never removed or renamed."""

import hashlib
import json
from pathlib import Path

import pytest

from tools import interface, openapi

DATA = Path(__file__).parent / "data"


@pytest.fixture(params=sorted(interface.RECORDS.iterdir()), ids=lambda path: path.name.removesuffix(".json.xz"))
def released(request):
    return interface.read_record(request.param)


@pytest.fixture(scope="module")
def document():
    return json.loads(openapi.document())


def lost_from_the_api(old, new):
    return sorted(interface.openapi_facts(old) - interface.openapi_facts(new))


def newly_required(old, new):
    before, now = interface.required_inputs(old), interface.required_inputs(new)
    old_schemas = old["components"]["schemas"]
    added = {(route, name) for route in before for name in now.get(route, set()) - before[route]}
    # The required keys of a new, optional object bind only those who send that object.
    return sorted((route, name) for route, name in added if "." not in name or name.partition(".")[0] in old_schemas)


def test_the_api_has_every_released_name(released, document):
    assert lost_from_the_api(released["openapi"], document) == []


def test_the_api_requires_no_input_that_the_release_did_not(released, document):
    assert newly_required(released["openapi"], document) == []


@pytest.mark.parametrize(
    ("part", "facts"),
    [
        ("commands", interface.command_facts),
        ("client", interface.client_facts),
        ("variables", interface.variable_facts),
    ],
    ids=["commands", "client", "variables"],
)
def test_every_released_name_remains(released, part, facts):
    assert released[part]
    assert interface.broken_facts(set(released[part]), facts()) == []


def test_a_lost_option_and_a_new_requirement_are_noticed(released):
    before = set(released["commands"])
    lost, required = "command token create: option --role takes a value", "command serve requires option --port"
    assert interface.broken_facts(before, before - {lost} | {required}) == [required, lost]


@pytest.mark.parametrize(
    "name", ["roll_back_memories", "origins", "Fate", "include_legacy", "or_earlier", "quarantine"]
)
def test_a_rename_in_the_api_is_noticed(released, name):
    """One each of an operation id, a tag, a schema, a parameter, a key and a value."""
    renamed = json.loads(json.dumps(released["openapi"]).replace(f'{name}"', f'{name}2"'))
    assert any(name in fact for fact in lost_from_the_api(released["openapi"], renamed))


@pytest.mark.parametrize(
    ("route", "name"), [("proposals/{proposal_id}/merge", "ReasonIn"), ("tasks/{task_id}/merge", "Written")]
)
def test_another_schema_on_a_route_is_noticed(released, route, name):
    """Generated clients have a class for each schema, so even one with the same keys would break them."""
    changed, path = json.loads(json.dumps(released["openapi"])), f"/api/v1/stores/{{store}}/{route}"
    changed["components"]["schemas"]["Twin"] = changed["components"]["schemas"][name]
    changed["paths"][path] = json.loads(json.dumps(changed["paths"][path]).replace(f'/{name}"', '/Twin"'))
    [lost] = lost_from_the_api(released["openapi"], changed)
    assert lost.startswith(f"POST {path}")
    assert lost.endswith(f"is {name}")


def test_a_newly_required_key_is_noticed(released):
    stricter = json.loads(json.dumps(released["openapi"]))
    stricter["components"]["schemas"]["RootIn"]["required"] = ["path"]
    assert newly_required(released["openapi"], stricter) == [("POST /api/v1/stores/{store}/rollbacks", "RootIn.path")]


def test_what_the_releases_left_is_untouched():
    """The fixtures, the recorded interfaces and the released migrations, against their `sha256sum` lines."""
    root = DATA.parents[1]
    recorded = dict(reversed(line.split()) for line in (DATA / "released.sha256").read_text().splitlines())
    kept = [path for folder in ("releases", "interfaces") for path in (DATA / folder).rglob("*") if path.is_file()]
    assert {str(path.relative_to(root)) for path in kept} <= recorded.keys()
    assert {name: hashlib.sha256((root / name).read_bytes()).hexdigest() for name in recorded} == recorded
