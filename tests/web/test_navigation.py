"""What a store does not use stays out of the way, and can still be reached."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.web.common.usage import used_features
from memory.access.roles import PASTVIEW
from memory.stores.details import set_archived
from tests.support.api import put
from tests.support.experiments import bisect
from tests.support.findings import check_all
from tests.support.pages import inputs_of, link_to, shown, url
from tests.support.releases import load_example


def under_more(response):
    menu = "".join(re.findall(r"(?s)<summary>More</summary>.*?</details>", response.text))
    return re.findall(r'id="(\w+)-tab"', menu)


def test_a_section_is_under_more_until_it_is_used_or_opened(make_bench, owner):
    bench, other = make_bench(), make_bench()
    other.start()
    assert under_more(owner.get(url(bench, ""))) == ["tasks", "reviews", "releases"]
    assert under_more(owner.get(url(bench, "machines"))) == ["reviews", "releases"]

    bench.branch()
    assert under_more(page := owner.get(url(bench, ""))) == ["tasks", "releases"]
    assert link_to(page, "Reviews").endswith("/branches")
    bench.start()
    assert under_more(owner.get(url(bench, ""))) == ["releases"]
    load_example(bench)
    assert "<summary>More" not in owner.get(url(bench, "")).text
    store = bench.store
    with CaptureQueriesContext(connection) as statements:
        used_features(store, PASTVIEW)
    assert len(statements) == 1


def test_the_header_tells_a_restricted_user_nothing_about_other_folders(bench, log_in):
    user, old = log_in("reviewer", read_prefixes=["mine/"]), bench.put("theirs/a.md", "one")

    def header():
        return re.search(r'(?s)aria-label="Sections".*?</nav>', user.get(url(bench, "files")).text)[0]

    before = header()
    bench.start()
    bench.branch()
    bench.put("theirs/a.md", "two")
    bench.held(put("theirs/a.md", "three"), src_version=old)
    assert header() == before
    assert "reviews-tab" in before


def test_controls_for_tasks_appear_with_the_first_task(bench, owner):
    bench.put("a.md", "one")

    def offered():
        blame, rollback = owner.get(url(bench, "blame", path="a.md")), owner.get(url(bench, "rollback"))
        return ["/attribution" in blame.text, "Task number" in shown(rollback)]

    assert offered() == [False, False]
    bench.start()
    assert offered() == [True, True]


def test_the_trials_of_an_experiment_do_not_count_as_tasks(bench, owner):
    old = bench.put("a.md", "one")
    bisect(bench, old, bench.put("a.md", "two")).trial(stage="ends", data_version=old)
    assert link_to(owner.get(url(bench, "")), "Tasks").endswith("/experiments")
    assert "/attribution" not in owner.get(url(bench, "blame", path="a.md")).text


def test_connecting_a_machine_is_not_offered_on_a_branch_or_in_an_archived_store(make_bench, owner):
    bench, empty = make_bench(), make_bench()
    bench.put("a.md", "one")
    bench.branch()

    def offered(store, **query):
        return "Connect a machine" in shown(owner.get(url(store, "", **query)))

    assert [offered(bench), offered(empty), offered(bench, branch="try")] == [True, True, False]
    for archived in (bench, empty):
        set_archived(archived.store, True, by=PASTVIEW)
        assert not offered(archived)


def test_an_archived_stores_inbox_offers_no_edit(bench, owner):
    bench.put("a.md", "a \u202eb")
    check_all()
    assert "/edit?" in owner.get(url(bench, "inbox")).text
    set_archived(bench.store, True, by=PASTVIEW)
    assert "/edit?" not in owner.get(url(bench, "inbox")).text


def test_saving_the_settings_keeps_those_that_are_not_shown(make_bench, owner):
    bench = make_bench(mode="observe")
    address = url(bench, "settings")
    form = inputs_of(owner.get(address), "patterns")
    assert not {"max_block_bytes", "judge_pairs_with_model"} & set(form)
    owner.post(address, form | {"max_block_bytes": 2_000_000})
    owner.post(address, inputs_of(owner.get(address), "patterns") | {"protected_paths": "rules/"})
    assert (bench.store.max_block_bytes, bench.store.protected_paths) == (2_000_000, ["rules/"])
