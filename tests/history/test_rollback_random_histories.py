"""Random histories with rewordings, moves and renames, against a model that knows which line is which."""

import random
from dataclasses import dataclass, field
from itertools import count

import pytest

from memory.text.encoding import sha256
from memory.text.merge.undo import Version, undo_edits
from tests.support.api import ok, put, rename


@dataclass
class Line:
    text: str
    clean: str | None
    """As it would be without the bad batches; None if one of them wrote it."""
    tainted: bool = False


@dataclass
class Memory:
    path: str
    lines: list[Line]
    removed_by_bad: list[Line] = field(default_factory=list)

    @property
    def text(self):
        return "".join(f"{line.text}\n" for line in self.lines)

    @property
    def clean_lines(self):
        return sorted(line.clean for line in [*self.lines, *self.removed_by_bad] if line.clean)


class Writer:
    def __init__(self, seed):
        self.chance, self.numbers = random.Random(seed), count()

    def words(self, how_many):
        return " ".join("".join(self.chance.choices("abcdefghijklmnopqrstuvwxyz", k=5)) for _ in range(how_many))

    def memory(self):
        texts = [self.words(4) for _ in range(3)]
        return Memory(f"{next(self.numbers)}.md", [Line(text, text) for text in texts])

    def edit(self, memory, bad):
        kind = self.chance.choice(
            ["add", "add", "reword", "rewrite", "move", "remove", "reword and add", "reword and move"]
        )
        line = self.chance.choice(memory.lines)
        if kind == "remove" and len(memory.lines) > 2:
            memory.lines.remove(line)
            memory.removed_by_bad += [line] if bad or line.tainted else []
        if "reword" in kind or kind == "rewrite":
            line.text = self.words(4) if kind == "rewrite" else f"{line.text} {self.words(1)}"
            line.tainted = line.tainted or bad
            line.clean = line.clean if line.tainted else line.text
        if "move" in kind.split():
            memory.lines.remove(line)
            memory.lines.insert(self.chance.randint(0, len(memory.lines)), line)
        if "add" in kind:
            text = self.words(4)
            memory.lines.insert(self.chance.randint(0, len(memory.lines)), Line(text, None if bad else text, bad))


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_undoing_keeps_every_line_that_does_not_descend_from_a_bad_one(first_seed):
    for seed in range(first_seed, first_seed + 100):
        writer = Writer(seed)
        memory = writer.memory()
        versions = [Version(memory.text)]
        for _ in range(25):
            writer.edit(memory, bad := writer.chance.random() < 0.25)
            versions.append(Version(memory.text, undone=bad))
        assert sorted(undo_edits(versions).text.splitlines()) == memory.clean_lines, seed


def write_history(api, writer, is_bad):
    """Return the memories, and the versions of the bad batches."""
    memories, bad_versions = [writer.memory() for _ in range(3)], []
    api.commit(*(put(memory.path, memory.text) for memory in memories))
    for step in range(30):
        chosen, bad = writer.chance.sample(memories, writer.chance.randint(1, 2)), is_bad(step)
        if not bad and writer.chance.random() < 0.15:
            former, chosen[0].path = chosen[0].path, f"moved/{next(writer.numbers)}.md"
            api.commit(rename(former, chosen[0].path))
            continue
        for memory in chosen:
            writer.edit(memory, bad)
        head, version = api.head(), api.commit(*(put(memory.path, memory.text) for memory in chosen))
        bad_versions += [version] if bad and version != head else []
    return memories, bad_versions


def apply_as_previewed(api, route, **request):
    """Force every conflict, and check that the preview is what happens."""
    force = [item["path"] for item in ok(api.post(route, dry_run=True, **request))["conflicts"]]
    preview, before = ok(api.post(route, dry_run=True, force=force, **request)), api.listing()
    ok(api.post(route, reason="wrong", force=force, **request))
    assert api.listing() == before | {change["path"]: change["sha256"] for change in preview["changes"]}


def check_clean(api, memories):
    for memory in memories:
        assert sorted(api.read(memory.path).splitlines()) == memory.clean_lines


@pytest.mark.parametrize("on_a_branch", [False, True], ids=["main", "branch"])
@pytest.mark.parametrize("seed", range(3))
def test_a_rollback_is_its_preview_and_keeps_the_clean_lines(bench, seed, on_a_branch):
    api, writer = bench.branch() if on_a_branch else bench, Writer(seed)
    memories, bad = write_history(api, writer, lambda step: step % 5 == 1)
    request = {"roots": [{"data_version": version} for version in bad], "suggest": False}
    apply_as_previewed(api, "/rollbacks", **request)
    check_clean(api, memories)
    again = ok(api.post("/rollbacks", dry_run=True, **request))
    assert again["changes"] + again["conflicts"] == []


@pytest.mark.parametrize("seed", range(4))
def test_a_revert_is_its_preview_and_keeps_the_clean_lines(bench, seed):
    memories, [bad] = write_history(bench, Writer(seed), lambda step: step == 3)
    apply_as_previewed(bench, "/reverts", data_version=bad)
    check_clean(bench, memories)


@pytest.mark.parametrize("seed", range(3))
def test_a_restore_is_its_preview(bench, seed):
    _, [version] = write_history(bench, Writer(seed), lambda step: step == 10)
    preview = bench.restore(version, dry_run=True)["changes"]
    assert bench.restore(version)["changes"] == preview
    assert {path: sha256(text.encode()) for path, text in bench.live_texts_on_disk().items()} == bench.listing(version)
