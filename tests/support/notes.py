"""Small schemas and notes for tests that release many times."""

from memory.records.sources import plain
from memory.text.format.fields import read_document
from tests.support.api import ok, put
from tests.support.releases import example, record
from tests.support.releasing import BILLING, act

OLD, NEW = "records/project_note/{}.md".format, "records/repo_convention/{}.md".format
FRUITS = ["apple", "berry", "cherry", "date", "elder", "fig", "grape", "kiwi", "lime", "mango", "olive"]
SPLIT = example("split-project-note").bundle()
RULES = plain(SPLIT.release.transform)["rules"]
ADA = {"kind": "preference", "scope": {"user": "ada"}}


def roll_back(bench, number):
    preview, done = act(bench, number, "rollback", dry_run=True), act(bench, number, "rollback", reason="r")
    assert (preview["changes"], preview["lost"]) == (done["changes"], done["lost"])
    return done


def after_v1():
    return plain(SPLIT.parent) | {"version": "v2", "parent": "v1"}


def split(**more):
    return plain(SPLIT.release.schema) | more


def with_field(schema, kind, name, **about):
    schema["kinds"][kind]["fields"][name] = {"required": False, **about}
    return schema


def note(topic, body=None, kind="project_note", **fields):
    return record(body or topic, kind=kind, scope=BILLING, topic=topic, value="v", about="repo_convention", **fields)


def fields_of(bench, path):
    return read_document(bench.read(path).encode()).fields


def edited(bench, path, body=None, **fields):
    document = read_document(bench.read(path).encode())
    return put(path, record(body or document.prose.strip(), **document.fields | fields))


def splitting():
    return "split_slot", split(), *RULES


def adding_in_place():
    rule = {"from": "project_note", "to": "project_note", "default": {"owner": "none"}}
    return "add_field", with_field(after_v1(), "project_note", "owner"), rule


def served(api, word):
    """Search for the word, and return the bodies of the hits by path."""
    paths = [item["path"] for item in ok(api.get("/search", q=word, limit=100))["items"]]
    return {path: read_document(api.read(path).encode()).prose.strip() for path in paths}
