"""The background job of MCP sessions."""

from memory.jobs.registry import job
from memory.mcp.sessions import remove_idle_sessions


@job("mcp-sessions", every=3600)
def expire_mcp_sessions() -> None:
    remove_idle_sessions()
