"""The console's forms for loading files and for moving a candidate through its stages."""

from tests.support.notes import adding_in_place
from tests.support.pages import inputs_of, shown, url
from tests.support.releasing import act, state


def test_a_file_with_a_mistake_stays_in_the_form(bench, owner):
    address = url(bench, "releases")
    refused = owner.post(address, {"what": "schema", "source": "version: [unclosed"})
    assert (refused.status_code, inputs_of(refused)["source"]) == (422, "version: [unclosed")
    assert 'source_error" role="alert"' in refused.text
    assert "v1 is in force" in shown(owner.post(address, {"what": "schema", "source": "version: v1"}, follow=True))
    assert "needs validation cases" in shown(owner.post(address, {"act": "generate"}), 409)


def test_a_stale_page_does_not_resume_a_canary_that_was_paused_since(bench, shadow, owner):
    number = shadow(*adding_in_place(), canary=[0.5, 1])
    address = url(bench, f"releases/{number}")
    stale = inputs_of(owner.get(address))
    act(bench, number, "canary")
    act(bench, number, "pause", reason="It fails")
    fresh = owner.post(address, stale | {"act": "canary"})
    assert "changed after you opened" in shown(fresh, 409)
    assert state(bench, number)["stage"] == "paused"
    assert 'reason_error" role="alert"' in owner.post(address, inputs_of(fresh) | {"act": "roll_back"}).text
    owner.post(address, inputs_of(fresh) | {"act": "canary"})
    assert state(bench, number)["stage"] == "canary"


def test_a_stale_page_does_not_roll_back_a_candidate_that_was_published_since(bench, shadow, owner):
    number = shadow(*adding_in_place())
    address = url(bench, f"releases/{number}")
    stale = inputs_of(owner.get(address))
    act(bench, number, "publish", reason="Clean")
    assert "changed after your preview" in shown(owner.post(address, stale | {"act": "roll_back", "reason": "r"}), 409)
    assert state(bench, number)["stage"] == "full"
