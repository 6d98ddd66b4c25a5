"""MCP over streamable HTTP, at /mcp/{store}. A web worker imports this package at its first such request.

The tools are those of `pastview-mcp`, so this package needs the client's code. The server can't depend on the client,
which is on no package index. Its wheel has a private copy instead (see `force-include` in pyproject.toml), which is put
on the import path here. The copy comes first, because an installed client may belong to another release.
"""

import sys
from pathlib import Path

_CONSOLE = Path(__file__).resolve().parents[1]
_IN_WHEEL, _IN_CHECKOUT = _CONSOLE / "bundled", _CONSOLE.parent / "client"
sys.path.insert(0, str(_IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT))
