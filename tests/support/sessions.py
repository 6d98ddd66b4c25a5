"""Sends what a connected machine sends, through the route of folder sync."""

from base64 import b64encode
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from memory.text.encoding import sha256
from tests.support.api import ok


def event(kind, text="", *, session="s1", days_ago=0, **more):
    at = datetime.now(UTC) - timedelta(days=days_ago)
    return {"id": uuid4().hex, "session": session, "kind": kind, "at": at.isoformat(), "text": text, **more}


def read(path, text):
    return {"path": path, "sha256": sha256(text.encode())}


def _encoded(text):
    return None if text is None else b64encode(text.encode()).decode()


class Laptop:
    """A machine that builds its requests by hand. For one that runs the real client, see `machines.py`."""

    def __init__(self, api, agent="claude-code"):
        self.api, self.agent, self.files = api, agent, {}
        self.state = {"after": None, "forgetting": 0}
        self.send()

    def edit(self, path, text, *, session="s1", **more):
        """Return an edit that is based on the file as the last answer gave it."""
        known = self.files.get(path, {})
        base = {"base": known.get("text"), "memory": known.get("memory"), "data_version": known.get("data_version")}
        return {"id": uuid4().hex, "path": path, "text": _encoded(text), "session": session, **base, **more}

    def post(self, *items, **more):
        """Post events and edits, which may be mixed."""
        events, edits = [item for item in items if "path" not in item], [item for item in items if "path" in item]
        body = {"machine": "laptop", "agent": self.agent, "events": events, "edits": edits}
        return self.api.post("/folder-sync", **body | self.state | more)

    def send(self, *items, **more):
        answer = ok(self.post(*items, **more))
        sent = {item.get("to", item["path"]): item["text"] for item in items if "path" in item}
        for file in answer["files"]:
            self.files[file["path"]] = file | {"text": file["text"] or sent.get(file["path"])}
        self.state = {"after": answer["data_version"], "forgetting": answer["forgetting"]}
        return answer


def session_of(api, session="s1"):
    [task] = api.all("/tasks", external_id=session)
    return task


def steps_of(api, session="s1"):
    return api.all(f"/tasks/{session_of(api, session)['id']}/steps")
