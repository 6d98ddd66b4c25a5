"""A stand-in for the Anthropic Messages API on a loopback port, which drives a real agent through a script."""

import json
import uuid
from collections import deque

from tests.support.endpoint import JsonServer


def call(tool, **arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:24]}", "name": tool, "input": arguments}


class ScriptedModel(JsonServer):
    """Answers each request that offers tools with the script's next tool call, and after the last with a text.

    A function in the script is called in its place, while the agent waits for the model.
    """

    def __init__(self):
        super().__init__()
        self.url, self.headers = self.url.removesuffix("/v1"), {"Content-Type": "text/event-stream"}
        self._script, self._failures = deque(), []

    def load(self, script):
        self.requests, self._script, self._failures = [], deque(script), []

    def check_finished(self):
        if self._failures:
            raise self._failures[0]
        assert not self._script, "the agent stopped before the end of the script"

    @property
    def first_request(self):
        return json.dumps(self.requests[0], ensure_ascii=False)

    def answer(self, request):
        if request["target"].partition("?")[0] != "/v1/messages":
            return 404, b"{}"
        block = None
        # Requests without tools are side tasks, such as a title or the summary of a page.
        if request.get("tools"):
            self.requests.append(request)
            block = self._next_call()
        events = _events(request["model"], block or {"type": "text", "text": "Done."})
        return 200, "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()

    def _next_call(self):
        while self._script:
            if not callable(step := self._script.popleft()):
                return step
            try:
                step()
            except Exception as failure:
                self._failures.append(failure)
                break
        return None


def _events(model, block):
    if block["type"] == "tool_use":
        empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model, "content": []}
    reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
    return [
        {"type": "message_start", "message": message | {"stop_reason": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
