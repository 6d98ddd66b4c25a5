"""The list of machines: who syncs which folder, and how far behind it is."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import F

from memory.access.tokens import create_personal_token
from memory.operations.base import execute
from memory.stores.removal import RemoveStore
from memory.sync.jobs import expire_machines
from memory.sync.models import Machine
from tests.support.api import StoreApi, delete, ok, put, refusal, rename
from tests.support.bench import OPERATOR
from tests.support.forgetting import forget
from tests.support.pages import link_to, shown, url
from tests.support.round_trips import statements


def sync(api, machine="m", **more):
    return ok(api.post("/folder-sync", machine=machine, **more))


def behind(api):
    return {item["name"]: (item["behind"], item["behind_since"]) for item in api.all("/machines")}


def test_a_machine_is_up_to_date_after_each_sync(bench, laptop, desktop):
    bench.put("a.md", "a\n")
    laptop.sync()
    desktop.sync()
    laptop.append("a.md", "b\n")
    laptop.sync()
    assert behind(bench) == {"laptop": (0, None), "desktop": (1, bench.head())}
    desktop.sync()
    assert behind(bench) == {"laptop": (0, None), "desktop": (0, None)}
    item = bench.all("/machines", name="DESK")[0]
    assert (item["actor"], item["prefix"], item["branch"], item["data_version"]) == ("agent", "", "main", bench.head())


def test_only_changes_in_its_folder_that_it_may_read_make_a_machine_behind(bench):
    bench.commit(put("a/out.md", "1"), put("a/gone.md", "2"), put("a/own.md", "3"), put("b/in.md", "4"))
    sync(bench, "folder", prefix="a")
    sync(bench, "whole")
    sync(bench.as_role("agent", read_prefixes=["a/deep"], write_prefixes=["c"]), "lists")
    elsewhere = bench.commit(put("a.md", "x"), put("a0/x.md", "x"), put("ab/x.md", "x"))
    bench.branch().put("a/deep/branched.md", "x")
    assert behind(bench) == {"folder": (0, None), "whole": (3, elsewhere), "lists": (0, None)}
    moves = [rename("a/out.md", "b/out.md"), rename("b/in.md", "a/in.md"), rename("a/own.md", "a/mine.md")]
    first = bench.commit(*moves, delete("a/gone.md"))
    second = bench.commit(put("a/deep/用户.md", "x"), put("c/x.md", "x"))
    assert behind(bench) == {"folder": (5, first), "whole": (9, elsewhere), "lists": (2, second)}


def test_a_machine_on_a_branch_follows_that_branch(bench):
    bench.put("a.md", "a")
    branch = bench.branch()
    sync(branch, "branched")
    sync(bench, "plain")
    on_main = bench.put("a.md", "b")
    assert behind(bench) == {"branched": (0, None), "plain": (1, on_main)}
    on_branch = branch.put("b.md", "b")
    assert behind(branch) == {"branched": (1, on_branch)}
    ok(bench.delete("/branches/try"))
    assert list(behind(bench)) == ["plain"]


def test_a_restricted_caller_sees_only_the_machines_within_its_folders(bench):
    for prefix in ("users/ada", "users/adam", "users", ""):
        sync(bench, prefix or "whole", prefix=prefix)
    sync(bench.branch(), "branched", prefix="users/ada")
    ada, hidden = bench.as_role("owner", prefix="users/ada"), bench.all("/machines", name="adam")[0]
    assert list(behind(ada)) == ["users/ada"]
    assert refusal(ada.delete(f"/machines/{hidden['id']}"))[0] == 404


def test_a_row_keeps_its_agent_and_lists_the_proposals_that_are_open(bench, laptop):
    ok(bench.post("/settings", protected_paths=["rules.md"]))
    laptop.save("rules.md", "mine")
    laptop.sync()
    laptop.sync()
    [proposal] = bench.all("/proposals")
    assert bench.all("/machines")[0]["open_proposals"] == [proposal["id"]]
    ok(bench.post(f"/proposals/{proposal['id']}/reject", reason="no"))
    assert bench.all("/machines")[0]["open_proposals"] == []
    sync(bench, "other", agent="openclaw")
    sync(bench, "other")
    assert [item["agent"] for item in bench.all("/machines")] == ["openclaw", ""]


def test_a_row_is_removed_by_leaving_by_its_actor_by_an_owner_and_by_time(bench):
    agent, other = bench.as_role("agent"), bench.as_role("agent")
    for name in ("leaves", "own", "owner", "old", "stays"):
        sync(agent, name)
    ids = {item["name"]: item["id"] for item in bench.all("/machines")}
    sync(other, "stays", leaving=True)
    assert refusal(other.delete(f"/machines/{ids['stays']}"))[0] == 403
    sync(agent, "leaves", leaving=True, edits=[{"id": "1", "path": "last.md", "text": "YQ=="}])
    ok(agent.delete(f"/machines/{ids['own']}"))
    ok(bench.delete(f"/machines/{ids['owner']}"))
    Machine.objects.filter(name="old").update(last_seen_at=F("last_seen_at") - timedelta(days=31))
    expire_machines()
    assert (list(behind(bench)), bench.texts()) == (["stays"], {"last.md": "a"})
    assert len(bench.all("/audit", action="machine.remove")) == 3


def test_a_row_shows_a_revoked_token_and_goes_with_its_user_and_its_store(bench, owner):
    issued = ok(bench.post("/tokens", name="ci", role="agent"))
    sync(StoreApi(bench.http, bench.name, issued["token"]), "runner")
    ok(bench.delete(f"/tokens/{issued['id']}"))
    assert "token revoked" in shown(owner.get(url(bench, "machines")))
    user = User.objects.get()
    for _login in range(2):
        sync(StoreApi(bench.http, bench.name, create_personal_token(user, "laptop")), "laptop")
    assert [(item["name"], item["token_ended"]) for item in bench.all("/machines")] == [
        ("laptop", False),
        ("runner", True),
    ]
    user.delete()
    assert list(behind(bench)) == ["runner"]
    execute(RemoveStore(bench.store), by=OPERATOR)
    assert not Machine.objects.exists()


def test_forgetting_redacts_names_and_folders_although_two_rows_become_equal(bench):
    for name in ("Zebulon", "zebulon"):
        sync(bench, name, prefix=f"users/{name}")
    forget(bench, phrase="zebulon")
    assert len(listed := bench.all("/machines")) == 2
    assert "zebulon" not in str([listed, list(Machine.objects.values())]).lower()


def test_the_page_gives_the_commands_and_then_lists_and_removes_machines(bench, owner, log_in):
    address = url(bench, "machines")
    for screen in (address, url(bench, "")):
        assert f"pastview-client connect claude-code --store {bench.name}" in shown(owner.get(screen))
    sync(bench, "<b>laptop</b>", prefix="a", agent="claude-code")
    bench.put("a/new.md", "news")
    page = owner.get(address)
    assert "<b>laptop</b> Claude Code Acts as tester a/ 1 change behind" in shown(page)
    assert "a/new.md" in shown(owner.get(link_to(page, "1 change behind")))
    removal, viewer = {"act": "delete", "id": Machine.objects.get().id}, log_in("viewer")
    assert "Remove from the list" not in shown(viewer.get(address))
    assert viewer.post(address, removal).status_code == 403
    assert "is removed from the list" in shown(owner.post(address, removal, follow=True))
    assert "There is no machine" in shown(owner.post(address, removal), 404)


def test_many_machines_are_paged_and_need_no_more_statements(bench, owner):
    sync(bench, "first")
    bench.put("a.md", "a")
    few = statements(lambda: owner.get(url(bench, "machines")))
    row = Machine.objects.values().get() | {"id": None}
    Machine.objects.bulk_create(Machine(**row | {"key": f"{n}", "name": f"pod-{n}"}) for n in range(999))
    assert statements(lambda: owner.get(url(bench, "machines"))) == few
    assert shown(owner.get(url(bench, "machines"))).count("1 change behind") == 50
    assert shown(owner.get(url(bench, "machines", name="pod-998"))).count("1 change behind") == 1
    assert len(bench.all("/machines", limit=400)) == 1000
