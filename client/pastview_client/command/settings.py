"""Where the command keeps its own files, and which server and token it uses."""

from __future__ import annotations

import json
import os
import re
import shutil
import socket
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import platformdirs

from pastview_client.command.agents.connections import saved_connections
from pastview_client.command.server import Server
from pastview_client.errors import Forbidden, InvalidInput

if TYPE_CHECKING:
    from pastview_client.command.agents.connections import Connection
    from pastview_client.command.sync.state import Link

_NAME = "pastview-client"


def state_folder() -> Path:
    """Return the folder for what the command knows about synced folders. Only its owner may read it."""
    folder = platformdirs.user_state_path(_NAME, appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _logins_file() -> Path:
    return platformdirs.user_config_path(_NAME, appauthor=False) / "logins.json"


def saved_logins() -> dict[str, str]:
    """Return a dict from each server's address to its saved token. The newest login comes last."""
    try:
        return dict(json.loads(_logins_file().read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"{_logins_file()} is damaged ({error}). Remove it, and log in again.") from None


def save_login(url: str, token: str | None) -> None:
    """Save the token for a server, in a file that only its owner can read. None removes the server's token."""
    logins = {other: kept for other, kept in saved_logins().items() if other != url} | ({url: token} if token else {})
    _logins_file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(_logins_file(), json.dumps(logins, indent=2))


def replace_file(file: Path, text: str) -> None:
    """Write a file atomically. Only its owner can read a new file. A symbolic link and permissions are kept."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_name(f"{file.name}.{os.getpid()}.tmp")
    with open(temporary, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        output.write(text.encode())
        output.flush()
        os.fsync(output.fileno())
    if file.exists():
        shutil.copymode(file, temporary)
    temporary.replace(file)


def machine_name() -> str:
    return os.environ.get("PASTVIEW_MACHINE") or socket.gethostname()


def check_url(url: str) -> str:
    if not url.strip().lower().startswith(("http://", "https://")):
        raise InvalidInput(f"The URL {url} must start with http:// or https://.", "invalid_input")
    with suppress(ValueError):
        parts = urlsplit(url := url.strip())
        # Reading the port checks it.
        if parts.hostname and parts.port != 0 and parts.path.isascii() and not re.search(r"[\s?#]", url):
            return url.rstrip("/")
    raise InvalidInput(f"{url} is not a server's address, such as https://memory.example.com.", "invalid_input")


def find_server(link: Link) -> Server:
    """Return the server that PASTVIEW_URL names, or else the link's, or else that of the newest login or connection."""
    logins, connections = saved_logins(), saved_connections(state_folder())
    newest = next(reversed([*(connection["url"] for connection in connections), *logins]), "http://127.0.0.1:8000")
    url = check_url(os.environ.get("PASTVIEW_URL") or link.url or newest)
    if token := os.environ.get("PASTVIEW_TOKEN", "").strip():
        return Server(url, token)
    at_url = [connection for connection in reversed(connections) if connection["url"] == url]
    own = [connection["token"] for connection in at_url if connection["folder"] == link.folder]
    return _with_token(url, [*own, logins.get(url), *(connection["token"] for connection in at_url)])


def server_of(connection: Connection) -> Server:
    """Return a connection's server. The variables don't count here, since an agent may have them for other uses."""
    return _with_token(connection["url"], [connection["token"], saved_logins().get(connection["url"])])


def _with_token(url: str, tokens: list[str | None]) -> Server:
    if not (token := next(filter(None, tokens), None)):
        advice = f"Run `pastview-client login {url}`, or set PASTVIEW_TOKEN."
        raise Forbidden(f"You are not logged in. {advice}", "unauthenticated")
    return Server(url, token)
