"""Times as the console shows them, typed into its fields and the API's, and the moment of a tag."""

import pytest

from memory.text import versions
from tests.support.api import ok, refusal
from tests.support.pages import field_of, shown, url


def second_of(version):
    return f"{versions.to_time(version + 8 * 3_600_000):%Y-%m-%d %H:%M:%S} UTC+8"


def day_of(version):
    return f"{versions.to_time(version):%Y-%m-%d}"


def chinese_day_of(version):
    time = versions.to_time(version)
    return f"{time.year}年{time.month}月{time.day}日"


@pytest.mark.parametrize("naming", [second_of, day_of, chinese_day_of])
def test_one_time_as_both_ends_includes_what_happened_then(bench, owner, naming):
    version = bench.put("a.md", "zebra")
    time = naming(version)
    assert "zebra" in shown(owner.get(url(bench, "compare", old=time, new=time)))
    assert f"/changes/{version}" in owner.get(url(bench, "changes", since=time, until=time)).text
    assert "a.md" in shown(owner.get(url(bench, "rollback", since=time, until=time)))
    assert [item["op"] for item in bench.all("/compare", old=time, new=time)] == ["create"]
    assert "a.md" in bench.post("/rollbacks", roots=[{"since": time, "until": time}], dry_run=True).text


@pytest.mark.parametrize("naming", [second_of, day_of])
def test_the_audit_filter_includes_both_ends(bench, owner, naming):
    bench.put("a.md", "zebra")
    [entry] = bench.all("/audit", action="memory.write")
    time = naming(versions.from_time(versions.parse_time(entry["at"])))
    assert "a.md" in shown(owner.get(url(bench, "audit", since=time, until=time)))
    assert bench.all("/audit", action="memory.write", since=time, until=time) == [entry]


@pytest.fixture
def three_seconds(bench, monkeypatch):
    """Three versions of a.md, each in the middle of a second of its own."""
    start, made = versions.now() // 1000 * 1000 + 10_500, []
    for number in range(3):
        monkeypatch.setattr(versions, "now", lambda number=number: start + number * 1000)
        made.append(bench.put("a.md", str(number)))
    return made


def test_a_shown_time_leads_to_the_version_that_it_was_shown_for(bench, owner, three_seconds):
    time = second_of(three_seconds[1])
    assert bench.read("a.md", at=time) == "1"
    assert bench.branch(at=time).read("a.md") == "1"
    for field in ("time", "to"):
        address = owner.get(url(bench, "travel", **{field: time})).url
        assert bench.read("a.md", int(address.rpartition("=")[2])) == "1"


def test_a_comparison_backwards_includes_both_ends_too(bench, three_seconds):
    answer = ok(bench.get("/compare", old=second_of(three_seconds[2]), new=second_of(three_seconds[1])))
    assert (answer["old"], answer["new"]) == (three_seconds[2], three_seconds[0])


@pytest.mark.parametrize("screen", ["changes", "audit", "rollback"])
def test_a_mistyped_time_stays_in_its_field(bench, owner, screen):
    page = owner.get(url(bench, screen, until="2026-13-01"))
    assert "is not a date or a time" in shown(page, 422)
    assert field_of(page, "until") == "2026-13-01"


def test_a_tag_is_made_only_after_its_moment_was_shown(bench, owner, three_seconds):
    address = url(bench, "tags")
    form = {"name": "t", "version": second_of(three_seconds[0]), "shown": field_of(owner.get(address), "shown")}
    preview = owner.post(address, form)
    assert f'as it was on <time datetime="{versions.to_iso(three_seconds[0])}"' in preview.text
    assert bench.all("/tags") == []
    owner.post(address, form | {"shown": field_of(preview, "shown")})
    assert [tag["data_version"] for tag in bench.all("/tags")] == three_seconds[:1]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("5", "before this store's"),
        ("2001-01-01", "before this store's"),
        ("9999999999999", "future"),
        ("2999-01-01", "future"),
    ],
)
def test_a_tag_outside_the_history_is_refused(bench, owner, typed, cause):
    form = {"name": "t", "version": typed, "shown": bench.put("a.md", "a")}
    assert cause in shown(owner.post(url(bench, "tags"), form), 422)
    assert bench.all("/tags") == []


def test_the_api_refuses_a_tag_from_before_the_history(bench):
    assert refusal(bench.post("/tags", name="t", data_version=5)) == (422, "invalid_input")


def timestamp_of(version):
    return f"{versions.to_time(version):%Y-%m-%dT%H:%M:%SZ}"


def test_consecutive_ranges_of_timestamps_share_no_audit_entry(bench):
    bench.put("a.md", "zebra")
    [entry] = bench.all("/audit", action="memory.write")
    time = versions.from_time(versions.parse_time(entry["at"]))
    before, at, after = (timestamp_of(time + step) for step in (-1000, 0, 1000))
    assert bench.all("/audit", action="memory.write", since=before, until=at) == []
    assert bench.all("/audit", action="memory.write", since=at, until=after) == [entry]
    assert bench.all("/audit", action="memory.write", since=at, until=at) == [entry]


def test_a_rollback_until_a_timestamp_leaves_that_second_alone(bench):
    version = bench.put("a.md", "zebra")
    root = {"since": timestamp_of(version - 5000), "until": timestamp_of(version)}
    assert "a.md" not in bench.post("/rollbacks", roots=[root], dry_run=True).text
