"""What a candidate's page, the alerts and the audit log say about each stage of a release."""

import html
import json
import re

from memory.releases import runs
from memory.releases.deploy import candidates
from memory.releases.jobs import tend_releases
from memory.releases.models import Candidate, Stage, Status
from tests.support.api import ok
from tests.support.notes import adding_in_place
from tests.support.pages import audit_rows, shown, url
from tests.support.releasing import BILLING, act, state

CHINESE = {"Accept-Language": "zh-CN"}


def with_policy(number, **policy):
    Candidate.objects.filter(id=number).update(approved_policy=json.dumps(policy))


def test_the_shadow_and_the_canary_say_what_they_still_need(bench, shadow, owner):
    number = shadow(*adding_in_place(), canary=[0.5, 1])
    address = url(bench, f"releases/{number}")
    with_policy(number, shadow={"min_reads": 7})
    page = shown(owner.get(address))
    assert "compared 0 of the 7 searches" in page
    assert "Start the canary" not in page
    with_policy(number, shadow={"min_reads": 0}, canary={"steps": [0.5, 1], "min_tasks": 4, "window_seconds": 10**7})
    assert "waits for an owner to start the canary" in shown(owner.get(address))
    act(bench, number, "canary")
    sentences = state(bench, number)["waits_for"]
    assert "step 1 of 2, in which 50%" in sentences[0]
    assert "needs: 4. It has 0" in sentences[1]
    assert "still has to run: 166,6" in sentences[2]
    assert sentences[1] in shown(owner.get(address))
    assert "共 2 步" in shown(owner.get(address, headers=CHINESE))


def test_a_canary_that_pauses_itself_raises_an_alert_and_each_step_reads_differently(bench, shadow, owner):
    def fail():
        bench.finish(bench.start(scope=BILLING), labels=["wrong_state"])
        tend_releases()

    number = shadow(*adding_in_place(), canary=[1])
    act(bench, number, "canary")
    act(bench, number, "pause", reason="Lunch")
    assert bench.all("/alerts") == []
    act(bench, number, "canary")
    fail()
    [alert] = bench.all("/alerts")
    assert (alert["kind"], alert["restorable"]) == ("canary_paused", False)
    assert bench.as_role("agent", prefix="a/").all("/alerts") == []
    assert f'/releases/{number}"' in owner.get(url(bench, "alerts"), follow=True).text
    assert "报告了错误的当前状态" in shown(owner.get(url(bench, f"releases/{number}"), headers=CHINESE))
    act(bench, number, "canary")
    assert bench.all("/alerts") == []
    fail()
    assert len(bench.all("/alerts")) == 1
    act(bench, number, "rollback", reason="No")
    assert bench.all("/alerts") == []

    name = state(bench, number)["name"]
    rows = audit_rows(owner.get(url(bench, "audit", action="release.stage")))
    assert all(row.about.startswith(name) for row in rows)
    assert [row.sentence.replace(name, "X") for row in reversed(rows)][:6] == [
        "Passed X through the gate, and sent it to review.",
        "Started the shadow of X.",
        "Started the canary of X, on 100% of new tasks.",
        "Paused the canary of X.",
        "Resumed the canary of X, on 100% of new tasks.",
        "Found a problem in the canary of X, and paused it.",
    ]


def test_an_outdated_candidate_offers_no_approval(bench, shadow, owner):
    first = shadow(*adding_in_place())
    rival = ok(bench.as_role("evolver").post("/candidates", source=state(bench, first)["source"]))["id"]
    runs.work_off()
    address = url(bench, f"releases/{rival}")
    assert 'value="approve"' in owner.get(address).text
    act(bench, first, "publish", reason="Clean")
    page = owner.get(address)
    assert re.findall('name="act" value="(\\w+)"', page.text) == ["reject"]
    assert "Propose it again on schema" in shown(page)
    assert shown(owner.get(url(bench, "releases"))).count("outdated") == 1
    refusal = bench.post(f"/candidates/{first}/canary").json()["detail"]
    assert refusal == "That can't be done, because the candidate is already published."


def test_every_state_has_words_for_a_refusal():
    assert set(candidates._STATES) == {*Status, *Stage} - {Stage.NONE}


def test_no_page_sends_a_runner_to_a_refusal(bench, shadow, log_in):
    number, runner = shadow(*adding_in_place()), log_in("runner", bench.store.id)
    pages = [runner.get(url(bench, screen)) for screen in ("files", "releases", f"releases/{number}")]
    assert [page.status_code for page in pages] == [403, 200, 200]
    links = {html.unescape(link) for page in pages for link in re.findall('<a [^>]*href="(/[^"]*)"', page.text)}
    assert "/api/v1/docs" in links
    assert [link for link in links if runner.get(link, follow=True).status_code != 200] == []
    assert "回放者角色无权读取记忆" in shown(runner.get(url(bench, "files"), headers=CHINESE), 403)
