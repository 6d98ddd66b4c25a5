"""The sessions of MCP clients that connect over HTTP, with what each client has read."""
