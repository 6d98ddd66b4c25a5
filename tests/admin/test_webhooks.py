import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from datetime import datetime
from email.utils import formatdate

import pytest
import trustme
from django.db import connection
from standardwebhooks import WebhookVerificationError

from memory.access.audit import Action
from memory.webhooks import events
from memory.webhooks.delivery import deliver_due
from tests.support.api import ok, put, refusal, rename
from tests.support.pages import shown, url
from tests.support.processes import eventually
from tests.support.receiver import Receiver


def test_alerts_reviews_and_requested_changes_arrive_signed_and_in_order(bench, receiver):
    old = bench.put("a.md", "a long secret " * 50)
    secret = ok(bench.post("/webhooks", url=receiver.url))["secret"]
    version = bench.commit(put("a.md", "short secret"), put("用户/b.md", "secret"), message="secret")
    bench.save("outside.md", "secret")
    bench.scan()
    proposal = bench.held(put("a.md", "clashing secret"), src_version=old)["id"]
    bench.commit(rename("a.md", "c.md"))
    bench.restore(version, paths=["a.md"])
    (branch := bench.branch()).put("tried.md", "secret")
    branch.propose()
    deliver_due()
    deliver_due()
    events = receiver.events(secret)
    assert [(event["type"], event["data"]["paths"]) for event in events] == [
        ("memory.write", ["a.md", "用户/b.md"]),
        ("alert.raise", ["a.md"]),
        ("proposal.open", ["a.md"]),
        ("memory.write", ["c.md", "a.md"]),
        ("memory.restore", ["a.md", "c.md"]),
        ("memory.write", ["tried.md"]),
        ("proposal.open", ["tried.md"]),
    ]
    write, alert, review = (event["data"] for event in events[:3])
    assert (write["data_version"], write["actor"], alert["kind"], review["proposal"]) == (
        version,
        "tester",
        "text_loss",
        proposal,
    )
    assert b"secret" not in b"".join(body for _, body in receiver.requests)
    assert not any(word in str(bench.all("/audit")) for word in (secret, "hush"))
    with pytest.raises(WebhookVerificationError):
        receiver.events("whsec_b3RoZXI=")


def test_what_fails_is_sent_again_and_nothing_overtakes_it(bench, receiver, owner):
    webhook = ok(bench.post("/webhooks", url=receiver.url, topics=["changes"]))
    receiver.status = 302
    for number in range(25):
        bench.put(f"{number:02}.md", "x")
    deliver_due()
    [listed] = bench.all("/webhooks")
    assert (listed["waiting"], listed["error"], "secret" in listed) == (25, "It answered with status 302.", False)
    assert "25 waiting" in shown(owner.get(url(bench, "webhooks")))
    receiver.status = 200
    assert ok(bench.post(f"/webhooks/{webhook['id']}/test"))["delivered"]
    deliver_due()
    events = receiver.events(webhook["secret"])
    assert [event["data"]["paths"] for event in events[-25:]] == [[f"{number:02}.md"] for number in range(25)]
    assert (events[0]["id"], events[-26]["type"]) == (events[-25]["id"], "webhook.test")
    owner.post(url(bench, "webhooks"), {"act": "delete", "id": webhook["id"]})
    assert [entry["action"] for entry in bench.all("/audit", action="webhook")] == [
        "webhook.delete",
        "webhook.test",
        "webhook.create",
    ]


def test_a_slow_receiver_delays_no_other(bench, receiver):
    def deliver():
        with closing(connection):
            deliver_due()

    with closing(Receiver()) as slow:
        slow.may_answer.clear()
        secrets = [ok(bench.post("/webhooks", url=each.url))["secret"] for each in (slow, slow, receiver)]
        bench.put("a.md", "x")
        (delivering := threading.Thread(target=deliver)).start()
        eventually(lambda: len(slow.requests) == 2)
        bench.put("b.md", "x")
        bench.put("c.md", "x")
        eventually(lambda: len(receiver.requests) == 3)
        # The slow ones have neither timed out nor been sent a later event.
        assert [(item["waiting"], item["error"]) for item in bench.all("/webhooks")[:2]] == [(3, "")] * 2
        assert len(slow.requests) == 2
        slow.may_answer.set()
        delivering.join()
        assert len(slow.requests) == 6
    assert [event["data"]["paths"] for event in receiver.events(secrets[2])] == [["a.md"], ["b.md"], ["c.md"]]


def test_410_disables_a_webhook_until_a_test_arrives(bench, receiver, owner):
    webhook = ok(bench.post("/webhooks", url=receiver.url))
    receiver.status = 410
    for path in ("a.md", "b.md"):
        bench.put(path, "x")
        deliver_due()
    [listed] = bench.all("/webhooks")
    assert (listed["disabled"], listed["retry_at"], listed["waiting"]) == (True, None, 2)
    assert len(receiver.requests) == 1
    assert "Nothing more is sent" in shown(owner.get(url(bench, "webhooks")))
    receiver.status = 204
    ok(bench.post(f"/webhooks/{webhook['id']}/test"))
    deliver_due()
    assert [event["data"]["paths"] for event in receiver.events(webhook["secret"])[2:]] == [["a.md"], ["b.md"]]
    actions = [entry["action"] for entry in bench.all("/audit", action="webhook")]
    assert actions == ["webhook.enable", "webhook.test", "webhook.disable", "webhook.create"]


def test_retry_after_is_honoured_up_to_a_day(bench, receiver):
    receiver.status = 429
    for header, hours in [("7200", 2), (formatdate(time.time() + 5 * 3600, usegmt=True), 5), ("9" * 30, 24)]:
        number, receiver.retry_after = ok(bench.post("/webhooks", url=receiver.url))["id"], header
        bench.put("a.md", header)
        deliver_due()
        retry_at = datetime.fromisoformat(ok(bench.delete(f"/webhooks/{number}"))["retry_at"])
        assert round((retry_at.timestamp() - time.time()) / 3600) == hours


def test_a_private_address_needs_the_operator_s_word(bench, receiver, settings, owner):
    for wrong in (
        "ftp://example.com",
        "http://",
        "http://a:b@127.0.0.1/",
        "http://127.0.0.1:99999",
        "http://127.0.0.1/\r\nx",
    ):
        assert refusal(bench.post("/webhooks", url=wrong)) == (422, "invalid_input")
    assert "Choose one" in shown(owner.post(url(bench, "webhooks"), {"url": receiver.url}), 422)
    assert "whsec_" in shown(owner.post(url(bench, "webhooks"), {"url": receiver.url, "topic": "changes"}))
    settings.WEBHOOK_NETWORKS = []
    assert "PASTVIEW_WEBHOOK_NETWORKS" in bench.post("/webhooks", url=receiver.url).json()["detail"]
    bench.put("a.md", "x")
    deliver_due()
    assert (receiver.requests, "no public address" in bench.all("/webhooks")[0]["error"]) == ([], True)


def test_a_receiver_that_never_finishes_its_answer_is_cut_off(bench, receiver, monkeypatch):
    def dribble():
        with listener.accept()[0] as connection, suppress(OSError):
            while True:
                connection.sendall(b"H")
                time.sleep(0.05)

    monkeypatch.setattr("memory.webhooks.sending.TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=dribble, daemon=True).start()
        number = ok(bench.post("/webhooks", url=f"http://127.0.0.1:{listener.getsockname()[1]}"))["id"]
        assert "no answer within 0.3 seconds" in ok(bench.post(f"/webhooks/{number}/test"))["error"]


def test_an_https_receiver_must_show_a_trusted_certificate_for_its_name(bench, receiver, tmp_path, monkeypatch):
    def delivered(name):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(name).configure_cert(context)
        with closing(Receiver(context)) as secure:
            webhook = ok(bench.post("/webhooks", url=secure.url))
            ok(bench.post(f"/webhooks/{webhook['id']}/test"))
            return [event["type"] for event in secure.events(webhook["secret"])]

    authority = trustme.CA()
    assert delivered("127.0.0.1") == []
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert (delivered("example.com"), delivered("127.0.0.1")) == ([], ["webhook.test"])


def test_every_action_on_memories_is_in_a_topic_or_left_out_on_purpose():
    reported = {action for actions in events._ACTIONS.values() for action in actions}
    left_out = {action.removeprefix("memory.") for action in set(Action) - reported if action.startswith("memory.")}
    assert left_out == {"outside_edit", "forget", "import", "export", "prune", "report"}
