"""The home, which is the folder for Pastview's own state. Nothing is created until it is needed."""

import os
import secrets
from functools import cache
from pathlib import Path

import platformdirs
from filelock import FileLock

from memory.core.errors import Unavailable


def is_root() -> bool:
    return os.geteuid() == 0


def home_path() -> Path:
    if chosen := os.environ.get("PASTVIEW_HOME"):
        return Path(chosen).expanduser().resolve()
    # As root, the database runs as `nobody`, who can't pass through /root.
    return Path("/var/lib/pastview") if is_root() else platformdirs.user_data_path("pastview")


def make_home(home: Path) -> Path:
    """Create the home if it is missing, and check that it is writable. Existing folders keep their permissions."""
    try:
        for folder in [*reversed(home.parents), home]:
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                if is_root() or folder == home:
                    folder.chmod(0o711 if is_root() else 0o700)
    except OSError as error:
        raise Unavailable(f"The home {home} can't be created: {error.strerror}. Set PASTVIEW_HOME.") from error
    if not (home.is_dir() and os.access(home, os.W_OK | os.X_OK)):
        raise Unavailable(f"The home {home} is not a folder that this user can write to. Set PASTVIEW_HOME.")
    return home


@cache
def secret_key(home: Path) -> str:
    """Return the secret key that is stored in the home, generating it on first use."""
    path = make_home(home) / "secret-key"
    with FileLock(home / "secret-key.lock"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()
