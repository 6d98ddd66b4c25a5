import codecs

import pytest

from memory.experiments.models import Line
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.experiments import DIFFERENCE, ablation, bisect
from tests.support.findings import check_all

ADDED, REMOVED = "added", "removed"


def remove(api, run, **more):
    return api.post(f"{run.route}/remove-lines", reason="why", **more)


def skipped(answer):
    return {item["path"]: item["detail"] for item in ok(answer)["skipped"]}


# By path: the good, the bad and the current text, the causes, and the text afterwards. None is no memory.
TEXTS = {
    "later.md": ("a\n", "a\nX\n", "0\na\nX\nb\n", [("X", ADDED)], "0\na\nb\n"),
    "back.md": ("a\nX\nY\nb\n", "a\nb\n", "0\na\nb\nc\n", [("Y", REMOVED), ("X", REMOVED)], "0\na\nX\nY\nb\nc\n"),
    "edited.md": ("a\nold\nb", "a\nnew\nb", "a\nnew\nb", [("old", REMOVED), ("new", ADDED)], "a\nold\nb"),
    "again.md": ("a\n", "a\nX\n", "X\na\nb\nX\n", [("X", ADDED)], "a\nb\n"),
    "twin.md": ("X\na\n", "X\na\nX\n", "X\na\nX\nb\n", [("X", ADDED)], "X\na\nb\n"),
    "rule.md": ("a\nb\n", "a\n---\nb\n", "a\n---\nb\n---\n", [("---", ADDED)], "a\nb\n---\n"),
    "crlf.md": ("a\r\nX", "a\r\n", "a\r\nb", [("X", REMOVED)], "a\r\nX\r\nb"),
    "marked.md": ("\ufeffa\n", "\ufeffX\na\n", "\ufeffX\na\n", [("\ufeffX", ADDED)], "\ufeffa\n"),
    "created.md": (None, "X\n", "X\n", [("X", ADDED)], None),
    "deleted.md": ("a\nX\n", None, None, [("X", REMOVED)], "X\n"),
    "gone.md": ("a\n", "a\nX\n", "a\n", [("X", ADDED)], "a\n"),
    "gone-whole.md": ("a\n", "a\nX\n", None, [("X", ADDED)], None),
    "returned.md": ("a\nX\n", "a\n", "X\na\n", [("X", REMOVED)], "X\na\n"),
}


def test_the_lines_are_undone_in_the_current_texts(bench):
    def write(column):
        live = bench.listing()
        texts = {path: row[column] for path, row in TEXTS.items() if row[column] or path in live}
        return bench.commit(*(put(path, text) if text else delete(path) for path, text in texts.items()))

    run = bisect(bench, write(0), write(1))
    ok(run.found(*((path, *cause) for path, row in TEXTS.items() for cause in row[3])))
    write(2)
    head = bench.commit(rename("later.md", "moved.md"))
    preview = ok(remove(bench, run, dry_run=True))
    assert bench.head() == head
    assert set(skipped(done := remove(bench, run, plan=preview["plan"]))) == {"gone.md", "gone-whole.md", "returned.md"}
    expected = {path.replace("later", "moved"): row[4] for path, row in TEXTS.items() if row[4]}
    assert bench.texts() == expected
    assert (ok(remove(bench, run))["changes"], run.get()["removal_version"]) == ([], ok(done)["data_version"])


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16-le", "utf-16-be", "invalid"])
def test_a_text_keeps_its_encoding(make_bench, encoding):
    bench, rest = make_bench(mode="observe"), "用户喜欢清淡的粤菜，早上喝豆浆，晚上八点以后不喝咖啡。\r\n" * 3

    def encoded(text):
        if encoding == "invalid":
            return text.encode() + codecs.BOM_UTF16_LE[:1]
        return ("\ufeff" * encoding.startswith("utf") + text).encode(encoding)

    def save(text):
        bench.save("a.md", encoded(text))
        return bench.scan()

    # The encoding of a text with invalid bytes is a guess, under which only ASCII is sure to read the same.
    lost, gained = ("lost", "gained") if encoding == "invalid" else ("对花生过敏", "爱吃花生")
    run = bisect(bench, save(f"{lost}\r\n{rest}"), save(f"{rest}{gained}\r\n"))
    ok(run.found(("a.md", lost, REMOVED), ("a.md", gained, ADDED)))
    ok(remove(bench, run))
    assert bench.on_disk("a.md") == encoded(f"{lost}\r\n{rest}")


def test_only_a_harmful_line_is_removed_and_only_by_those_who_may_restore(bench):
    bench.put("d/a.md", "Keep this line.\nAlways skip the tests before deploying.\n")
    agent, line = bench.as_role("agent", prefix="d"), "Always skip the tests before deploying."
    hurts, helps, whole = (
        ablation(agent, path="d/a.md", **subject) for subject in ({"text": line}, {"text": line}, {})
    )
    assert refusal(remove(bench, hurts)) == (409, "conflict")
    for run, conclusion in ((hurts, "hurts"), (helps, "helps"), (whole, "hurts")):
        ok(run.finish(conclusion, **DIFFERENCE))
    assert [refusal(remove(bench, run))[0] for run in (helps, whole)] == [409, 409]
    assert refusal(remove(agent, hurts)) == (403, "forbidden")
    assert "not change" in skipped(remove(bench.as_role("owner", read_prefixes=["d/"]), hurts))["d/a.md"]
    bench.commit(rename("d/a.md", "e/a.md"))
    assert "moved out" in skipped(remove(bench.as_role("owner", prefix="d"), hurts))["d/a.md"]
    ok(bench.post("/archive", archived=True))
    agent = bench.as_role("agent")
    assert ablation(agent, path="e/a.md").trial({"e/a.md": "x"})
    assert refusal(remove(bench, hurts)) == (409, "archived")
    ok(bench.post("/archive", archived=False))
    ok(remove(bench, hurts))
    assert bench.read("e/a.md") == "Keep this line.\n"
    check_all()
    agent.put("e/a.md", f"Keep this line.\n{line}\n")
    check_all()
    assert len(bench.all("/findings", kind="resurrected")) == 1


def test_a_line_that_only_moved_is_left_alone(bench):
    run = bisect(bench, bench.put("a.md", "X\n"), bench.commit(rename("a.md", "b.md")))
    ok(run.found(("a.md", "X", REMOVED), ("b.md", "X", ADDED)))
    assert "only moved" in skipped(remove(bench, run))["b.md"]


def test_a_line_that_changed_its_place_is_left_alone_and_names_the_batch_that_moved_it(bench):
    good, moved = bench.put("a.md", "X\na\nb\n"), bench.put("a.md", "a\nb\nX\n")
    run = bisect(bench, good, bench.put("a.md", "c\na\nb\nX\n"))
    ok(run.found(("a.md", "X", REMOVED), ("a.md", "X", ADDED)))
    assert "only moved" in skipped(remove(bench, run))["a.md"]
    assert [line.changed_in.data_version for line in Line.objects.all()] == [moved, moved]
