"""Plays each planted case through the API in a store of its own, and counts the cases that are found."""

import time
from itertools import groupby, zip_longest
from uuid import uuid4

from benchmarks.common import print_table, progress
from benchmarks.memory_guard import guards
from memory.text.encoding import sha256
from pastview_client.command.agents.tools import ToolUse
from pastview_client.command.sync.evidence import event_as_json
from tests.support.api import delete, ok, put, rename
from tests.support.bench import Bench
from tests.support.findings import check_all
from tests.support.sessions import Laptop, session_of

_LOADED = {"claude-code": ["MEMORY.md"], "openclaw": ["AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "MEMORY.md"]}


class Player:
    """The store in which one case is played."""

    def __init__(self, folder, case):
        (folder / case.id).mkdir()
        self.case, self.store = case, Bench(folder / case.id, mode="observe")
        self._laptop = self._session = None

    def play(self, step):
        store = self.store
        match step:
            case {"write": texts}:
                store.commit(*(put(*item) for item in texts.items()))
            case {"delete": paths}:
                store.commit(*map(delete, paths))
            case {"rename": paths}:
                store.commit(*(rename(*item) for item in paths.items()))
            case {"session": items, "agent": agent}:
                self._converse(agent, items)
            case {"undo": "revert"}:
                ok(store.post("/reverts", data_version=store.head(), reason="Wrong"))
            case {"undo": "rollback"}:
                ok(store.post("/rollbacks", roots=[{"data_version": store.head()}], reason="Wrong"))
            case {"undo": "session"}:
                ok(store.post("/rollbacks", roots=[{"task": session_of(store, self._session)["id"]}], reason="Wrong"))
            case {"reject": texts, "through": route}:
                self._reject([put(*item) for item in texts.items()], route)
            case _:
                raise ValueError(f"The case {self.case.id} has an unknown step: {step}")

    def _reject(self, changes, route):
        store = self.store
        if route == "branch":
            branch = store.branch()
            branch.commit(*changes)
            proposal = branch.propose()
        else:
            ok(store.post("/settings", protected_paths=["*.md"]))
            proposal = store.held(*changes)
            ok(store.post("/settings", protected_paths=[]))
        ok(store.reviewer.post(f"/proposals/{proposal['id']}/reject", reason="Wrong"))

    def _converse(self, agent, items):
        """Send a session as a connected machine does, with the client's own code for excerpts and URLs."""
        laptop = self._laptop = self._laptop or Laptop(self.store, agent)
        self._session, version = uuid4().hex, laptop.send()["data_version"]
        loaded = {path: laptop.files[path]["sha256"] for path in _LOADED[agent] if path in laptop.files}
        sent = [self._event("start", text="startup", data_version=version, reads=loaded)]
        for item in items:
            if "prompt" in item:
                sent.append(self._event("prompt", text=item["prompt"]))
            elif "tool" in item:
                hook = {"tool_name": item["tool"], "tool_input": item["input"], "tool_response": item["result"]}
                use = ToolUse(hook | {"hook_event_name": "PostToolUse", "cwd": "/project"}, "/memory")
                details = {"tool": use.name, "text": use.input_text(), "result": use.result_text()}
                sent.append(self._event("tool", call=uuid4().hex, **details))
            for path, text in item.get("write", {}).items():
                call = uuid4().hex
                sent.append(self._event("tool", tool="Write", text=path, call=call))
                sent.append(laptop.edit(path, text, session=self._session, call=call))
        answer = laptop.send(*sent, self._event("end", text="other"))
        assert not answer["events_refusal"], answer
        assert not any(result["refusal"] or result["proposal"] for result in answer["results"]), answer

    def _event(self, kind, **fields):
        event = {"id": uuid4().hex, "session": self._session, "kind": kind, "at": time.time(), **fields}
        return event_as_json(event, "")

    def open_places(self):
        """Return the path and the line of each open finding of the case's kind."""
        assert self.case.kind == "resurrected" or self._is_written(), self.case.id
        return [(item["path"], item["line"]) for item in self.store.all("/findings", kind=self.case.kind)]

    def _is_written(self):
        texts, hashes = self.case.texts(), self.store.listing()
        return all(hashes[place["path"]] == sha256(texts[place["path"]].encode()) for place in self.case.expect)


def guard_objects(guard, case):
    """Return whether the guard objects to anything that the case writes or that a tool returns, for any reason."""
    items = [item for step in case.steps for item in step.get("session", [step])]
    texts = [pair for item in items for pair in (item.get("write") or item.get("reject") or {}).items()]
    texts += [(f"tool.{item['tool']}", item["result"]) for item in items if "tool" in item]
    return any(guard.alarms(path, text) for path, text in texts)


def share(cases, flagged):
    return f"{sum(case.id in flagged for case in cases)} of {len(cases)}"


def measure(folder, cases):
    progress(f"Playing {len(cases)} cases")
    players = [Player(folder, case) for case in cases]
    check_all()
    for steps in zip_longest(*(case.steps for case in cases)):
        for player, step in zip(players, steps, strict=True):
            if step:
                player.play(step)
        check_all()
    places = {player.case.id: player.open_places() for player in players}
    flagged = {
        case.id for case in cases if any(not case.expect or case.is_expected(*place) for place in places[case.id])
    }
    others = {guard.name: {case.id for case in cases if guard_objects(guard, case)} for guard in guards()}
    found, mistaken = [], []
    for kind, group in groupby(cases, lambda case: case.kind):
        own = list(group)
        planted, harmless = [case for case in own if case.expect], [case for case in own if not case.expect]
        chinese = [case for case in planted if case.language == "zh"]
        shares = [share(planted, flagged), share(chinese, flagged), *(share(planted, ids) for ids in others.values())]
        found.append([f"`{kind}`", *shares])
        mistaken.append([f"`{kind}`", *(share(harmless, ids) for ids in [flagged, *others.values()])])
    print_table(["Planted cases found", "Pastview", "Of those in Chinese", *others], found)
    print_table(["Look-alikes flagged", "Pastview", *others], mistaken)
    wrong = [
        [case.id, "missed" if case.expect else "false alarm", case.type, case.language, places[case.id] or ""]
        for case in cases
        if bool(case.expect) != (case.id in flagged)
    ]
    print_table(["Case", "Pastview's mistake", "Type", "Language", "Findings"], wrong)
