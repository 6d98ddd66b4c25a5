"""Offers the `insert` and `query` calls that benchmarks of long-term memory use, to score a store's schema."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pastview_client.client import Client

_STEP_LISTS = ("states", "steps", "messages")
_EVENT_CHARACTERS = 200_000
# A run without a time gets a fixed one, so that sending it again gives the same trace.
_NO_TIME = "1970-01-02T00:00:00Z"


class MemoryBackend:
    """A store as a benchmark's memory. Its published schema decides what `insert` keeps and what `query` returns."""

    def __init__(self, client: Client, scope: Mapping[str, str] | None = None) -> None:
        self._client, self._scope = client, dict(scope or {})

    def insert(self, trajectory: Mapping[str, Any] | Sequence[Any]) -> None:
        """Add one run of an agent as a trace, and write the records that the schema makes of it.

        `trajectory` is a trace, a list of steps, or a mapping with the steps under `states`, `steps` or `messages`.
        """
        given = dict(trajectory) if isinstance(trajectory, Mapping) else {"steps": list(trajectory)}
        self._client.add_traces(
            [{"scope": self._scope} | (given if "events" in given else _as_trace(given))], write=True
        )

    def query(self, text: str) -> list[dict[str, str]]:
        return [{"type": "text", "value": value} for value in self._client.context(text, scope=self._scope)]


def _as_trace(trajectory: dict[str, Any]) -> dict[str, Any]:
    steps: list[Any] = next((trajectory[key] for key in _STEP_LISTS if isinstance(trajectory.get(key), list)), [])
    goal = str(trajectory.get("goal") or "")
    events = [{"type": "user_statement", "text": goal}] if goal else []
    digest = hashlib.sha256(json.dumps(trajectory, sort_keys=True, default=str).encode()).hexdigest()
    outcome = {"outcome": trajectory["outcome"]} if trajectory.get("outcome") in ("success", "failure") else {}
    events += [event for step in steps for event in _events(step)]
    return {"id": f"trajectory-{digest[:20]}", "time": _NO_TIME, "goal": goal, "events": events} | outcome


def _events(step: Any) -> Iterator[dict[str, str]]:
    if not isinstance(step, Mapping):
        parts = {"tool_result": str(step)}
    elif "role" in step:
        kind = {"user": "user_statement", "assistant": "action"}.get(step["role"], "tool_result")
        parts = {kind: str(step.get("content") or "")}
    else:
        seen = (f"{name}: {value}" for name, value in step.items() if name != "action" and isinstance(value, str))
        parts = {"tool_result": "\n".join(seen), "action": str(step.get("action") or "")}
    for kind, text in parts.items():
        for start in range(0, len(text), _EVENT_CHARACTERS):
            yield {"type": kind, "text": text[start : start + _EVENT_CHARACTERS].replace("\0", "")}
