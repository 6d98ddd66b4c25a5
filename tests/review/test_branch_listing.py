"""A branch's pages are merged from two queries, and must equal the branch's view as one query gives it."""

import random
from dataclasses import replace

from memory.access.visibility import ALL_PATHS, Visibility
from memory.ledger.read import listing
from memory.ledger.read.listing import ListStatus
from memory.ledger.read.views import ViewRequest, open_view
from memory.ledger.ref_lookup import resolve_ref
from tests.support.api import delete, ok, put, rename
from tests.support.bench import OPERATOR

PATHS = [f"{folder}{name}.md" for folder in ("", "a/", "a/b/", "a/c/", "a-/", "d/", "e/", "f/") for name in "xy"]


def change_some(api, chance, paths):
    live, (first, second) = api.listing(), chance.sample(paths, 2)
    if first not in live:
        return api.put(first, str(chance.random()))
    moves = [] if second in live else [rename(first, second)] * 2
    return api.commit(chance.choice([put(first, str(chance.random())), delete(first), *moves]))


def all_pages(fetch):
    items, cursor = [], ""
    while cursor is not None:
        page = fetch(cursor)
        items, cursor = items + page.items, page.next
    return items


def ranges(revisions):
    return [(revision.id, revision.branch_id, revision.valid_until, revision.path_until) for revision in revisions]


def check(view, prefix, status, limit):
    deleted = status is ListStatus.ANY
    expected = list(view.memories(prefix=prefix, deleted=deleted).order_by("path"))
    selected = listing.listing_filter(view, prefix=prefix, status=status)
    revisions = all_pages(lambda after: listing.list_revisions(view, selected, after=after, limit=limit))
    assert ranges(revisions) == ranges(expected)
    listed = all_pages(lambda after: listing.list_memories(view, selected, after=after, limit=limit))
    assert [item.path for item in listed] == [revision.path for revision in expected]
    names = {"".join(revision.path.removeprefix(prefix).partition("/")[:2]) for revision in expected}
    children = all_pages(lambda start: listing.list_children(view, prefix, deleted=deleted, start=start, limit=limit))
    assert children == [prefix + name for name in sorted(names, key=lambda name: (not name.endswith("/"), name))]


def test_the_pages_of_a_branch_add_up_to_its_view_now_and_in_the_past(bench):
    chance = random.Random(1)
    versions = [bench.commit(*(put(path, path) for path in chance.sample(PATHS, 12)))]
    versions += [change_some(bench, chance, PATHS) for _ in range(8)]
    branch = bench.branch()
    for _ in range(6):
        versions += [change_some(branch, chance, PATHS[:10]), change_some(bench, chance, PATHS[10:])]
    versions.append(ok(bench.post("/syncs", branch="try"))["data_version"])
    versions += [change_some(api, chance, PATHS) for api in (branch, branch, bench) * 5]
    ref = resolve_ref(bench.store, "try", by=OPERATOR)
    for version in [*versions[::3], None]:
        with open_view(ref, OPERATOR, ViewRequest(version)) as view:
            check(view, "", ListStatus.ANY, 3)
            visibility = chance.choice([ALL_PATHS, Visibility("a/"), Visibility("a/c/", "e/")])
            check(replace(view, visibility=visibility), chance.choice(["", "a/"]), ListStatus.ACTIVE, 2)
