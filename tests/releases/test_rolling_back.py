"""Whatever is written around a release is still there after its rollback."""

from memory.records.sources import as_yaml, plain
from memory.releases.definitions import Proposed
from memory.text.fields import read_document
from tests.support.api import delete, ok, put, rename
from tests.support.releases import example, propose, record
from tests.support.releasing import BILLING, act, release

OLD, NEW = "records/project_note/{}.md".format, "records/repo_convention/{}.md".format
FRUITS = ["apple", "berry", "cherry", "date", "elder", "fig", "grape", "lime"]


def note(topic, body=None, kind="project_note", **fields):
    return record(body or topic, kind=kind, scope=BILLING, topic=topic, value="v", about="repo_convention", **fields)


def edited(bench, path, body=None, **fields):
    document = read_document(bench.read(path).encode())
    return put(path, record(body or document.prose.strip(), **document.fields | fields))


def test_each_way_of_changing_a_copy_or_its_original(bench, evolver):
    bench.commit(*(put(OLD(fruit), note(fruit)) for fruit in FRUITS))
    release(bench, split := propose(evolver, "split-project-note")["id"])
    bench.commit(
        delete(OLD("apple")),
        edited(bench, NEW("berry"), scope=BILLING | {"user": "ann"}),
        put("rival.md", note("rival", "cherry again", "repo_convention", supersedes=NEW("cherry"))),
        rename(OLD("date"), "archive/date.md"),
        edited(bench, NEW("date"), "date, dried"),
        edited(bench, NEW("elder"), "elder flower"),
        delete(NEW("fig")),
        edited(bench, NEW("grape"), "grape, green"),
        put("z.md", note("melon", "melon, unripe", "repo_convention")),
    )
    bench.put("a.md", note("melon", "melon, ripe", "repo_convention"))
    bench.save(OLD("elder"), note("elder", "elder berries"))
    bench.scan()

    # A later release rewrites every copy, and so does its rollback.
    schema = plain(example("split-project-note").proposed().new_schema) | {"version": "v3", "parent": "v2"}
    schema["kinds"]["repo_convention"]["fields"]["owner"] = {"required": False}
    rules = [{"from": "repo_convention", "to": "repo_convention", "default": {"owner": "none"}}]
    later = {"name": "owner", "change": "add_field", "rationale": "r", "evidence": ["t33#1"], "schema": schema}
    source = as_yaml(Proposed.model_validate(later | {"transform": {"rules": rules}}))
    release(bench, number := ok(evolver.post("/candidates", source=source))["id"])
    act(bench, number, "rollback", reason="r")
    act(bench, split, "rollback", reason="r")

    documents = {path: read_document(text.encode()) for path, text in bench.texts().items() if "/t" not in path}
    assert {path: document.prose.strip() for path, document in documents.items()} == {
        NEW("apple"): "apple",
        OLD("berry"): "berry",
        OLD("cherry"): "cherry",
        "rival.md": "cherry again",
        "archive/date.md": "date, dried",
        OLD("elder"): "elder berries",
        NEW("elder"): "elder flower",
        OLD("grape"): "grape, green",
        OLD("lime"): "lime",
        "z.md": "melon, unripe",
        "a.md": "melon, ripe",
    }
    assert {document.fields["kind"] for document in documents.values()} == {"project_note"}
    assert (documents[OLD("berry")].fields["scope"]["user"], bench.read(OLD("lime"))) == ("ann", note("lime"))
    assert (bench.found("cherry"), bench.found("melon"), bench.findings()) == (["rival.md"], ["a.md"], [])
