"""The `pastview-mcp` command."""

import argparse
import logging
import os
import sys

from pastview_client.client import Client
from pastview_client.errors import PastviewError


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Serve a Pastview store over MCP, on standard input and output. PASTVIEW_TOKEN holds the token."
    )
    parser.add_argument("--url", help="default: PASTVIEW_URL, or http://127.0.0.1:8000")
    parser.add_argument("--store", help="default: PASTVIEW_STORE, or the token's only store")
    parser.add_argument("--branch", help="default: the token's own, or main")
    task_help = "read and write for this task; default: PASTVIEW_TASK"
    parser.add_argument(
        "--task", type=int, default=os.environ.get("PASTVIEW_TASK") or None, metavar="ID", help=task_help
    )
    options = parser.parse_args()
    # Otherwise each request's address, with its path or its query, would end up in the MCP host's log.
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    try:
        from pastview_client.mcp_server import create_server
    except ModuleNotFoundError as error:
        sys.exit(f"pastview-mcp: {error}. Install the client with its extra: pastview-client[mcp].")
    try:
        with Client(options.url, options.store, branch=options.branch) as client:
            create_server(client if options.task is None else client.resume_task(options.task)).run()
    except PastviewError as error:
        sys.exit(f"pastview-mcp: {error}")
