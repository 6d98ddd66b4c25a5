"""The `plan` of publishing a release, and of rolling it back."""

import pytest

from tests.support.api import refusal
from tests.support.notes import NEW, OLD, note, splitting
from tests.support.releasing import act


@pytest.mark.parametrize("action", ["publish", "rollback"])
def test_a_plan_is_valid_until_other_records_would_change(bench, shadow, action):
    number = shadow(*splitting())
    bench.put(OLD("apple"), note("apple"))
    if action == "rollback":
        act(bench, number, "publish", reason="r")
    stale = act(bench, number, action, dry_run=True)["plan"]
    bench.put((OLD if action == "publish" else NEW)("apple"), "No longer a record")
    assert refusal(bench.post(f"/candidates/{number}/{action}", reason="r", plan=stale)) == (409, "stale_head")
    plan = act(bench, number, action, dry_run=True)["plan"]
    bench.put("unrelated.md", "new")
    assert act(bench, number, action, reason="r", plan=plan)["plan"] == plan


def test_the_plan_of_a_withdrawal_does_not_roll_back_a_published_release(bench, shadow):
    number = shadow(*splitting())
    plan = act(bench, number, "rollback", dry_run=True)["plan"]
    act(bench, number, "publish", reason="r")
    assert refusal(bench.post(f"/candidates/{number}/rollback", reason="r", plan=plan)) == (409, "stale_head")
