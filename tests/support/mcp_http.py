"""A minimal MCP client whose HTTP requests and responses a test can inspect, over any httpx-like transport."""

from urllib.parse import quote

from tests.support.api import ok


class McpClient:
    def __init__(self, api, store, **query):
        self.http, self.headers, self.query = api.http, dict(api.headers), query
        self.address = f"/mcp/{quote(store)}"

    def send(self, method, headers=None, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.http.post(self.address, params=self.query, json=message, headers=self.headers | (headers or {}))

    def connect(self):
        response = self.send("initialize", protocolVersion="2025-11-25")
        assert ok(response)["result"]["protocolVersion"] == "2025-11-25"
        self.headers |= {"Mcp-Session-Id": response.headers["Mcp-Session-Id"], "MCP-Protocol-Version": "2025-11-25"}
        return self

    def call(self, tool, fails=False, **arguments):
        result = ok(self.send("tools/call", name=tool, arguments=arguments))["result"]
        assert result["isError"] == fails, result
        return result["content"][0]["text"]

    def may_not_replace(self, path):
        return "Read it before" in self.call("write", fails=True, path=path, text="blind\n")
