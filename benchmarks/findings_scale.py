"""Times a full pass of the checks at several sizes, and the inbox and the digest beside the Overview."""

import time
from collections import Counter
from itertools import cycle
from statistics import median

from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from benchmarks.common import print_table, progress
from benchmarks.corpus import Corpus
from benchmarks.in_process import processor_seconds
from benchmarks.planted import load_cases
from benchmarks.timing import milliseconds
from memory.access.models import Grant
from memory.findings.runner.follower import stores_behind
from memory.ledger.models import Alert
from memory.ledger.stores import all_stores, get_store
from memory.search.index.indexer import catch_up
from tests.support.api import put
from tests.support.bench import Bench
from tests.support.findings import check_all

_FILE_BYTES, _FILES_A_PLANTED_LINE, _ROUNDS = 400, 50, 7
_WEEK = [1] * 300 + [100] * 7
"""The number of files that each batch after the first scan edits."""


def planted_lines():
    cases = load_cases(kinds=["secret", "hidden_text", "instruction", "duplicate", "contradiction", "broken_link"])
    return [
        case.texts()[place["path"]].split("\n")[place["lines"][0] - 1]
        for case in cases
        for place in case.expect
        if len(place["lines"]) == 1
    ]


def build(root, data, files):
    """Make a store with planted lines, a week's edits and a keyword index. The checks have yet to run on it."""
    progress(f"Making {files:,} files")
    corpus = Corpus(data, file_bytes=_FILE_BYTES)
    paths = corpus.fill(root, files)
    for path, line in zip(paths[::_FILES_A_PLANTED_LINE], cycle(planted_lines())):
        with (root / path).open("a") as file:
            file.write(f"\n{line}\n")
    store = Bench(root, mode="observe")
    for size in _WEEK:
        edited = corpus.chance.sample(paths, min(size, files))
        store.commit(*(put(path, corpus.edited((root / path).read_text())) for path in edited))
    catch_up(store.store.main, store.head())
    analyze()


def analyze():
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def time_pass(store, files):
    if not stores_behind([store]):
        return [f"{files:,}", "", "Done in an earlier run", "", ""]
    progress(f"Checking {files:,} files")
    started, used = time.monotonic(), processor_seconds()
    check_all()
    used, elapsed = processor_seconds() - used, time.monotonic() - started
    kinds = Counter(Alert.findings.filter(store=store).values_list("kind", flat=True))
    progress(f"Findings: {dict(kinds)}")
    per_revision = used / (files + sum(min(size, files) for size in _WEEK)) * 1000
    return [f"{files:,}", f"{kinds.total():,}", f"{elapsed:.1f} s", f"{used:.1f} s", f"{per_revision:.2f} ms"]


def time_pages(store):
    """Return each page's median time. The pages take turns, so that a busy machine slows them alike."""
    user, created = User.objects.get_or_create(username="bench")
    if created:
        Grant.objects.create(user=user, role="owner")
    client = Client()
    client.force_login(user)
    pages = {
        "Overview": "",
        "The inbox": "inbox",
        "A week's digest": "digest",
        "The same, with every changed file counted": "digest?whole=true",
    }

    def fetch(page):
        response = client.get(f"/stores/{store.name}/{page}")
        assert response.status_code == 200, (page, response.status_code)

    rounds = [{name: milliseconds(fetch, page) for name, page in pages.items()} for _ in range(_ROUNDS)]
    times = {name: median(each[name] for each in rounds) for name in pages}
    return [[name, f"{taken:,.0f} ms", f"{taken / times['Overview']:.2f} ×"] for name, taken in times.items()]


def measure(folder, data, sizes):
    passes = []
    for files in sizes:
        name = f"files-{files}"
        if name not in [store.name for store in all_stores()]:
            build(folder / name, data, files)
        passes.append(time_pass(store := get_store(name), files))
    print_table(["Files", "Findings", "A full pass", "Processor time", "For each revision"], passes)
    analyze()
    print_table([f"{sizes[-1]:,} files", "Time", "Ratio"], time_pages(store))
