"""Folder sync across a real backup and recovery.

One recovery serves all the scenarios. Each has its own store, and yields for the backup and for the recovery.
"""

from types import SimpleNamespace
from urllib.parse import urlsplit

from tests.support.api import StoreApi, delete, ok, put
from tests.support.machines import Machine

SECRET = "hunter2-9f3a"


def ahead_of_the_backup(team):
    team.api.commit(put("a.md", "- wrong\nprice 1\n\n- old\n"), put("same.md", "s\n"), put("gone.md", "g\n"))
    yield
    team.laptop.save("a.md", "price 2\n\n- old\n- after\n")
    team.laptop.save("new.md", "new\n")
    (team.laptop.folder / "gone.md").unlink()
    team.laptop.sync(), team.desktop.sync()
    team.laptop.append("a.md", "- later\n")
    team.laptop.sync()
    team.desktop.append("a.md", "- unsent\n")
    yield
    assert "merged anew" in team.laptop.sync()
    merged = "price 2\n\n- old\n- after\n- later\n- unsent\n"
    team.expect({"a.md": merged, "same.md": "s\n", "new.md": "new\n", "gone.md": "g\n"})


def with_new_writes_since(team):
    team.api.commit(put("a.md", "- wrong\n\nprice 1\n\n- old\n"), put("b.md", "- b\n- wrong\n"), put("gone.md", "g\n"))
    yield
    team.laptop.save("a.md", "- wrong\n\nprice 2\n\n- old\n- after\n")
    team.laptop.save("both.md", "- laptop\n")
    team.laptop.sync(), team.desktop.sync()
    team.laptop.append("b.md", "- unsent\n")
    yield
    team.api.commit(put("a.md", "\nprice 1\n\n- old\n- server\n"), put("b.md", "- b\n"), delete("gone.md"))
    team.api.put("both.md", "- server\n")
    merged = "\nprice 2\n\n- old\n- server\n- after\n"
    team.expect({"a.md": merged, "b.md": "- b\n- unsent\n", "both.md": "- server\n- laptop\n"})


def with_a_forgetting_since(team):
    team.api.commit(put("a.md", f"- key {SECRET}\n"), put("b.md", f"- also {SECRET}\n"), put("c.md", "- c\n"))
    yield
    # The recovered server gives this forgetting's id to its own.
    team.api.put("other.md", "something private\n")
    ok(team.api.post("/forget", reason="r", phrase="private"))
    team.api.commit(delete("other.md"))
    team.laptop.append("b.md", "- after\n")
    team.laptop.append("c.md", "- after\n")
    team.laptop.sync(), team.desktop.sync()
    team.laptop.append("a.md", "- unsent\n")
    team.laptop.append("b.md", "- unsent\n")
    yield
    ok(team.api.post("/forget", reason="r", phrase=SECRET))
    team.expect(
        {"a.md": "- key FORGOTTEN\n- unsent\n", "b.md": "- also FORGOTTEN\n- unsent\n", "c.md": "- c\n- after\n"}
    )
    assert not team.laptop.has_anywhere(SECRET)
    assert not team.desktop.has_anywhere(SECRET)


def with_proposals(team, ahead=True):
    team.api.commit(put("p/early.md", "- a\n"), put("p/late.md", "- a\n"))
    ok(team.api.post("/settings", protected_paths=["p/"]))
    team.laptop.sync()
    team.laptop.append("p/early.md", "- early\n")
    yield
    team.laptop.append("p/late.md", "- late\n")
    if ahead:
        team.laptop.save("free.md", "free\n")
    team.laptop.sync()
    yield
    # `with_proposals` is the first scenario, so this proposal gets the id of the lost one.
    others = [team.api.held(put("p/other.md", "o\n"))["id"]] if ahead else []
    team.laptop.sync(), team.laptop.sync()
    held = [team.api.proposal(item["id"]) for item in team.api.all("/proposals", state="open")]
    paths = [change["path"] for proposal in held if proposal["id"] not in others for change in proposal["changes"]]
    assert sorted(paths) == ["p/early.md", "p/late.md"]
    assert team.laptop.texts()["p/late.md"] == "- a\n- late\n"


def with_only_a_proposal_lost(team):
    return with_proposals(team, ahead=False)


class Team(SimpleNamespace):
    def expect(self, texts):
        for machine in (self.laptop, self.desktop, self.laptop):
            machine.sync()
        assert self.api.texts() == texts
        assert self.laptop.texts() == self.desktop.texts() == texts
        assert self.api.all("/proposals", state="open") == []


def test_machines_that_are_ahead_of_a_backup_rejoin_the_recovered_server(make_home, tmp_path):
    scenarios = with_proposals, with_only_a_proposal_lost, ahead_of_the_backup, with_new_writes_since
    old, teams = make_home(), {}
    server = old.serve("--no-sample")
    for scenario in (*scenarios, with_a_forgetting_since):
        api = server.api(name := scenario.__name__)
        ok(api.server.post("/stores", name=name))
        laptop, desktop = (Machine(tmp_path / name / each, api, server.url) for each in ("laptop", "desktop"))
        team = Team(api=api, laptop=laptop, desktop=desktop)
        team.steps = scenario(team)
        next(team.steps)
        team.laptop.sync(), team.desktop.sync()
        teams[name] = team
    old.run("backup", tmp_path / "backup.zip")
    for team in teams.values():
        next(team.steps)
    server.stop()

    new = make_home(empty=True)
    new.run("recover", tmp_path / "backup.zip")
    server = new.serve(port=urlsplit(server.url).port)
    for name, team in teams.items():
        team.api = StoreApi(server.http, name, old.token)
        assert list(team.steps) == []
    assert "Traceback" not in server.output
