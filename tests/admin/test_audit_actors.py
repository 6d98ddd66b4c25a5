import re
from html import unescape

import pytest
from django.contrib.auth.models import User

from tests.support.api import StoreApi, ok, refusal


def tagging_token(bench, name, tag):
    token = StoreApi(bench.http, bench.name, ok(bench.post("/tokens", name=name, role="agent"))["token"])
    ok(token.post("/tags", name=tag))


@pytest.fixture
def user(bench, owner):
    """The console's owner, who has placed a hold. A token of the same name has made a tag."""
    user = User.objects.get()
    owner.post(f"/stores/{bench.name}/forget", {"act": "hold", "prefix": "by-user/", "reason": "r"})
    tagging_token(bench, user.username, "by-token")
    return user


def actions(bench, **filters):
    return [entry["action"] for entry in bench.all("/audit", **filters)]


def test_a_user_and_a_token_of_one_name_are_filtered_apart(bench, user):
    assert actions(bench, actor=user.username) == ["tag.create", "hold.place"]
    assert actions(bench, actor=user.username, actor_kind="user") == ["hold.place"]
    assert actions(bench, actor=user.username, actor_kind="token") == ["tag.create"]
    assert "hold.place" not in bench.get("/audit/export", actor=user.username, actor_kind="token").text
    assert refusal(bench.get("/audit", actor_kind="person")) == (422, "invalid_input")


def test_a_token_that_is_named_like_a_users_id_does_not_pass_for_the_user(bench, user):
    tagging_token(bench, f"user:{user.id}", "by-impostor")
    assert actions(bench, actor=f"user:{user.id}") == ["hold.place"]


def test_the_console_shows_each_actors_kind_and_links_to_its_entries_alone(bench, owner, user):
    page = owner.get(f"/stores/{bench.name}/audit", {"actor": user.username}).text
    rows = re.findall(r'data-row href="([^"]+)">[^<]+</a> <span class="badge">(\w+) ', page)
    pages = {kind: owner.get(f"/stores/{bench.name}/audit{unescape(link)}").text for link, kind in rows}
    found = {kind: re.findall(r"<code>(tag\.create|hold\.place)</code>", text) for kind, text in pages.items()}
    assert found == {"token": ["tag.create"], "user": ["hold.place"]}
