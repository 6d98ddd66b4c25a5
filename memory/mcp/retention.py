"""After a forgetting, MCP clients must read again before they overwrite, since they may remember the erased text."""

from memory.db.retention import declare
from memory.mcp.sessions import clear_readings

declare(on_forget=lambda store, memories, paths: clear_readings(store))
