"""A failure at each step of the write path in turn: every SQL statement and every call that changes a file."""

import errno
import os
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from django.db import OperationalError, connection

from memory.core.errors import PastviewError
from memory.disk import kernel, replace
from memory.ledger.batch import write_batch
from memory.ledger.worktree import swaps
from memory.ledger.worktree.scan import scan
from memory.ledger.write.requests import ChangeRequest
from tests.support.bench import OPERATOR, live_texts_on_disk


class Death(BaseException):
    """The process is gone: no later step runs either."""


class Saboteur:
    def __init__(self, step, fatal):
        self.steps_left, self.fatal, self.struck = step, fatal, False

    def before(self, error):
        self.steps_left -= 1
        if self.steps_left == -1 or (self.struck and self.fatal):
            self.struck = True
            raise Death if self.fatal else error

    def around(self, real):
        def call(*arguments, **options):
            self.before(OSError(errno.EIO, "Injected failure"))
            return real(*arguments, **options)

        return call

    def statement(self, execute, *arguments):
        self.before(OperationalError("Injected failure"))
        return execute(*arguments)


@contextmanager
def sabotaged(saboteur):
    class Os:
        def __getattr__(self, name):
            real = getattr(os, name)
            return saboteur.around(real) if name in ("open", "fsync", "rename", "link", "unlink", "fchmod") else real

    with pytest.MonkeyPatch.context() as patch, connection.execute_wrapper(saboteur.statement):
        patch.setattr(replace, "os", Os())
        patch.setattr(kernel, "_renameat2", saboteur.around(kernel._renameat2))
        with suppress(Death, OperationalError, PastviewError):
            yield


@pytest.mark.parametrize("fatal", [True, False], ids=["death", "error"])
@pytest.mark.parametrize("linux", [True, False], ids=["with renameat2", "without renameat2"])
@pytest.mark.parametrize("mode", ["inline", "observe"])
def test_the_batch_is_whole_or_absent_and_no_write_is_lost(make_bench, monkeypatch, mode, linux, fatal):
    monkeypatch.setattr(swaps, "GRACE_MS", 0)
    monkeypatch.setattr("memory.ledger.worktree.scan.SETTLE_SECONDS", 0)
    if not linux:
        monkeypatch.setattr(kernel, "_renameat2", lambda *arguments: False)
    bench = make_bench(mode=mode)
    store, outcomes = bench.store, set()
    for step in count():
        folder = f"{step}/"
        write_batch(
            store.main,
            [ChangeRequest("put", folder + name, b"old\n") for name in ("a.md", "b.md", "c.md")],
            by=OPERATOR,
        )
        bench.append(folder + "a.md", "unseen\n")
        changes = [
            ChangeRequest("put", folder + "a.md", b"new\n"),
            ChangeRequest("rename", folder + "b.md", to=folder + "moved.md"),
            ChangeRequest("delete", folder + "c.md"),
        ]
        saboteur, acknowledged = Saboteur(step, fatal), False
        with sabotaged(saboteur):
            acknowledged = write_batch(store.main, changes, by=OPERATOR)
        bench.append(folder + "a.md", "meanwhile\n")
        scan(store)
        scan(store)

        after = {"a.md": "new\nmeanwhile\n", "moved.md": "old\n"}
        before = {"a.md": "old\nunseen\nmeanwhile\n", "b.md": "old\n", "c.md": "old\n"}
        texts = {path.removeprefix(folder): bench.read(path) for path in bench.listing(prefix=folder)}
        assert texts == after or (texts == before and not acknowledged), step
        assert live_texts_on_disk(bench.root / folder) == texts, step
        assert any("unseen" in text for text in bench.past_texts(folder + "a.md")), step
        outcomes.add(texts == after)
        if not saboteur.struck:
            break
    scan(store)
    assert (outcomes, bench.leftovers(), bench.findings()) == ({True, False}, [], [])
    assert "overwritten" not in [alert["kind"] for alert in bench.alerts()]
    assert step > 40


@pytest.mark.parametrize("fatal", [True, False], ids=["death", "error"])
def test_a_write_of_one_file_whose_statements_are_combined_is_whole_or_absent(make_bench, monkeypatch, fatal):
    monkeypatch.setattr(swaps, "GRACE_MS", 0)
    bench = make_bench(mode="inline")
    store, outcomes = bench.store, set()
    for step in count():
        path = f"{step}.md"
        for text in (b"older\n", b"old\n"):
            write_batch(store.main, [ChangeRequest("put", path, text)], by=OPERATOR)
        saboteur, acknowledged = Saboteur(step, fatal), False
        with sabotaged(saboteur):
            acknowledged = write_batch(store.main, [ChangeRequest("put", path, b"new\n")], by=OPERATOR)
        bench.append(path, "meanwhile\n")
        scan(store, paths=[path])
        text = bench.read(path)
        assert text == "new\nmeanwhile\n" or (text == "old\nmeanwhile\n" and not acknowledged), step
        assert bench.parsed(path).text.decode() == text, step
        outcomes.add(text)
        if not saboteur.struck:
            break
    scan(store)
    assert (len(outcomes), bench.leftovers(), bench.findings(), bench.alerts()) == (2, [], [], [])
    assert step > 15
