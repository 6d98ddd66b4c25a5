"""A small client for one store's routes, over any httpx-like transport."""

from copy import copy
from urllib.parse import quote


def put(path, text, **more):
    return {"op": "put", "path": path, "text": text, **more}


def delete(path, **more):
    return {"op": "delete", "path": path, **more}


def rename(path, to, **more):
    return {"op": "rename", "path": path, "to": to, **more}


def ok(response):
    assert response.status_code == 200, response.content
    return response.json()


def refusal(response):
    """Return the status and code of an error, which must have the documented shape."""
    body = response.json()
    assert set(body) == {"code", "detail"}, body
    assert body["detail"]
    return response.status_code, body["code"]


class StoreApi:
    def __init__(self, http, store, token):
        self.http, self.base = http, f"/api/v1/stores/{quote(store)}"
        self.headers, self.branch_query = {"Authorization": f"Bearer {token}"}, {}

    @property
    def token(self):
        return self.headers["Authorization"].removeprefix("Bearer ")

    def get(self, route, **query):
        given = {key: value for key, value in query.items() if value is not None}
        return self.http.get(self.base + route, params=self.branch_query | given, headers=self.headers)

    def post(self, route, headers=None, **body):
        return self.http.post(
            self.base + route, params=self.branch_query, json=body, headers=self.headers | (headers or {})
        )

    def delete(self, route):
        return self.http.delete(self.base + route, headers=self.headers)

    @property
    def server(self):
        """Return a client with the same token, for the routes that belong to no store."""
        other = copy(self)
        other.base = "/api/v1"
        return other

    def on(self, branch):
        other = copy(self)
        other.branch_query = {"branch": branch}
        return other

    def branch(self, name="try", **start):
        return self.on(ok(self.post("/branches", name=name, **start))["name"])

    def propose(self, message="Try this"):
        return ok(self.post("/proposals", branch=self.branch_query["branch"], message=message))

    def approve(self, proposal, **more):
        result = self.proposal(proposal["id"])["result"]
        return self.post(f"/proposals/{proposal['id']}/approve", result=result, **more)

    def merge(self, proposal):
        return self.post(f"/proposals/{proposal['id']}/merge", reason="why")

    def commit(self, *changes, **more):
        return ok(self.post("/batches", changes=changes, **more))["data_version"]

    def put(self, path, text):
        return self.commit(put(path, text))

    def put_all(self, texts):
        return self.commit(*(put(path, text) for path, text in texts.items()))

    def held(self, *changes, **more):
        """Send a batch that must be held for review, and return its proposal."""
        response = self.post("/batches", changes=changes, **more)
        assert response.status_code == 202, response.content
        return self.proposal(response.json()["proposal"])

    def proposal(self, number):
        return ok(self.get(f"/proposals/{number}"))

    def resolve(self, proposal, *resolutions):
        return self.post(
            f"/proposals/{proposal['id']}/resolve", plan=proposal["plan"], reason="why", resolutions=resolutions
        )

    def start(self, name="task", **more):
        return ok(self.post("/tasks", name=name, **more))["id"]

    def finish(self, task, outcome="success", **more):
        return ok(self.post(f"/tasks/{task}/finish", outcome=outcome, **more))

    def scan(self):
        return ok(self.post("/scan"))["head"]

    def status(self):
        return ok(self.get("/status"))

    def head(self):
        return self.status()["head"]

    def problems(self):
        return {problem["path"]: problem["detail"] for problem in self.status()["problems"]}

    def alerts(self, **query):
        return self.all("/alerts", **query)

    def findings(self, deep=True, **more):
        """Return the damage that `verify` reports. For the findings of the checks, see `findings.py`."""
        return [(f["kind"], f["path"], f["detail"]) for f in ok(self.post("/verify", deep=deep, **more))["findings"]]

    def read(self, path, version=None, **query):
        """Return the text, or the error's code."""
        answer = self.get("/memory", path=path, data_version=version, **query).json()
        return answer["text"] if "text" in answer else answer["code"]

    def raw(self, path, version=None, **query):
        response = self.get("/raw", path=path, data_version=version, **query)
        assert response.status_code == 200, response.content
        return response.content

    def all(self, route, limit=1000, **query):
        items, cursor = [], None
        while True:
            page = ok(self.get(route, limit=limit, cursor=cursor, **query))
            items += page["items"]
            if not (cursor := page["next"]):
                return items

    def listing(self, version=None, **query):
        return {item["path"]: item["sha256"] for item in self.all("/memories", data_version=version, **query)}

    def texts(self, version=None, prefix=None, **query):
        return {path: self.read(path, version, **query) for path in self.listing(version, prefix=prefix, **query)}

    def history(self, path, **query):
        return self.all("/history", path=path, **query)

    def ops(self, path):
        return [item["op"] for item in self.history(path)]

    def past_texts(self, path):
        """Return each text that the memory has had, oldest first."""
        live = [item for item in reversed(self.history(path)) if item["op"] != "delete" and not item["carried"]]
        return [self.read(item["path"], item["recorded_version"], include_legacy=True) for item in live]

    def restore(self, version, **more):
        return ok(self.post("/restores", data_version=version, reason="test", **more))

    def found(self, query, version=None, **more):
        """Search, and return the paths of the hits."""
        return [hit["path"] for hit in ok(self.get("/search", q=query, data_version=version, **more))["items"]]
