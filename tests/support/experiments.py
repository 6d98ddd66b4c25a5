"""Records experiments through the API, as the client's commands do."""

import secrets

from tests.support.api import ok

DIGEST = "d" * 64
DIFFERENCE = {"pairs": 10, "mean_with": 0.3, "mean_without": 0.8, "difference": -0.5, "low": -0.75, "high": -0.25}
DIFFERENCE |= {"confidence": 0.95, "scored": False}


def request_to_start(kind, data_version, **more):
    return {"kind": kind, "command": "./eval.sh", "key": secrets.token_hex(32), "data_version": data_version} | more


class Run:
    """One experiment, and the caller that started it."""

    def __init__(self, api, kind, data_version, **more):
        self.api, self.request = api, request_to_start(kind, data_version, **more)
        self.id, self.version = ok(api.post("/experiments", **self.request))["id"], data_version
        self.route = f"/experiments/{self.id}"

    def get(self):
        return ok(self.api.get(self.route))

    def post_trial(self, files=None, **more):
        stage = "lines" if self.request["kind"] == "bisect" else "with"
        mixture = [{"path": path, "text": text} for path, text in (files or {}).items()]
        body = {"stage": stage, "digest": DIGEST, "data_version": self.version, "files": mixture}
        return self.api.post(f"{self.route}/trials", **body | more)

    def trial(self, files=None, **more):
        return ok(self.post_trial(files, **more))

    def end(self, trial, verdict="good", **more):
        return self.api.post(f"{self.route}/trials/{trial['id']}/finish", verdict=verdict, seconds=2, **more)

    def finish(self, conclusion, **more):
        return self.api.post(f"{self.route}/finish", conclusion=conclusion, **more)

    def found(self, *causes, conclusion="found", **more):
        """Finish a bisect with these causes, each of which is (path, text, change)."""
        named = [dict(zip(("path", "text", "change"), cause, strict=True)) for cause in causes]
        checks = {"first_bad_version": self.version, "breaks_good": True, "repairs_bad": True}
        return self.finish(conclusion, causes=named, **checks | more)


def bisect(api, good, bad, **more):
    return Run(api, "bisect", bad, good_version=good, **more)


def ablation(api, **subject):
    return Run(api, "ablation", api.head(), subject=subject)
