"""Where the command keeps its own files, and which server and token it uses."""

import json
import os
import socket
from pathlib import Path

import platformdirs

from pastview_client.command.server import Server
from pastview_client.errors import Forbidden, InvalidInput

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
    file = _logins_file()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    temporary = file.with_suffix(f".{os.getpid()}.tmp")
    with open(temporary, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        json.dump(logins, output, indent=2)
    temporary.replace(file)


def machine_name() -> str:
    return os.environ.get("PASTVIEW_MACHINE") or socket.gethostname()


def check_url(url: str) -> str:
    if not url.strip().lower().startswith(("http://", "https://")):
        raise InvalidInput(f"The URL {url} must start with http:// or https://.", "invalid_input")
    return url.strip().rstrip("/")


def find_server(default_url: str | None = None) -> Server:
    """Return the server that PASTVIEW_URL names, or else `default_url`, or else the one of the newest login."""
    logins = saved_logins()
    url = check_url(os.environ.get("PASTVIEW_URL") or default_url or next(reversed(logins), "http://127.0.0.1:8000"))
    if not (token := os.environ.get("PASTVIEW_TOKEN", "").strip() or logins.get(url)):
        raise Forbidden(f"Run `pastview-client login {url}`, or set PASTVIEW_TOKEN.", "unauthenticated")
    return Server(url, token)
