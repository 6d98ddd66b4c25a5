"""`login` gets a personal token, which a person approves in the console. `logout` revokes it."""

import os
import sys
import threading
import time
import webbrowser
from argparse import Namespace
from contextlib import suppress
from typing import Any

from pastview_client.command.server import Server
from pastview_client.command.settings import check_url, machine_name, save_login, saved_logins
from pastview_client.errors import Forbidden, NotFound, PastviewError, Unavailable

_TIMEOUT_SECONDS = 30


def log_in(options: Namespace) -> int:
    server = Server(check_url(options.url))
    former_token = saved_logins().get(server.url)
    machine = options.machine or machine_name()
    codes = server.send("POST", "login/code", {"machine": machine}, timeout=_TIMEOUT_SECONDS)
    page = codes["verification_uri_complete"]
    print(f"Open {page}\nand approve the login if the page shows the code {codes['user_code']}.", flush=True)
    if options.browser:
        _open_browser(page)
    answer = _wait_for_decision(server, codes)
    if answer["state"] != "approved":
        raise Forbidden("The login was denied.", "forbidden")
    save_login(server.url, answer["token"])
    if former_token:
        with suppress(PastviewError):
            _revoke(server.url, former_token)
    print(f"Logged in to {server.url} as {answer['username']}.")
    with suppress(PastviewError):
        stores = Server(server.url, answer["token"]).send("GET", "stores", timeout=_TIMEOUT_SECONDS)["items"]
        names = ", ".join(store["name"] for store in stores)
        print(f"Your stores: {names}" if names else "You have no store yet. Ask an owner for a role in one.")
    if os.environ.get("PASTVIEW_TOKEN"):
        print("PASTVIEW_TOKEN is set, and overrides this login. Unset it to use the new token.", file=sys.stderr)
    return 0


def log_out(options: Namespace) -> int:
    logins = saved_logins()
    url = options.url or os.environ.get("PASTVIEW_URL") or next(reversed(logins), "")
    url = url and check_url(url)
    if url not in logins:
        raise NotFound(f"No login is saved for {url or 'any server'}.", "not_found")
    try:
        _revoke(url, logins[url])
    except Forbidden as refusal:
        # A 401 means that the token has already stopped working.
        if refusal.status != 401:
            print(f"The token was not revoked. {refusal}", file=sys.stderr)
    except Unavailable as error:
        raise Unavailable(f"You are still logged in, because the token can't be revoked. {error}", error.code) from None
    save_login(url, None)
    print(f"Logged out of {url}.")
    return 0


def _revoke(url: str, token: str) -> None:
    Server(url, token).send("DELETE", "login/token", timeout=_TIMEOUT_SECONDS)


def _open_browser(page: str) -> None:
    # Without a display, `webbrowser` would start a text browser, which hides the code.
    has_display = sys.platform in ("win32", "darwin") or any(map(os.getenv, ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"]))
    # The address comes from the server, and other schemes could start any program.
    if has_display and page.startswith(("http://", "https://")):
        # Some browsers return only when their window is closed.
        threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()


def _wait_for_decision(server: Server, codes: dict[str, Any]) -> Any:
    """Poll until the login is approved or denied. Keep trying during an outage, until the codes expire."""
    deadline = time.monotonic() + codes["expires_in"]
    while time.monotonic() < deadline:
        time.sleep(codes["interval"])
        with suppress(Unavailable):
            answer = server.send("POST", "login/token", {"device_code": codes["device_code"]}, timeout=_TIMEOUT_SECONDS)
            if answer["state"] != "pending":
                return answer
    raise NotFound("The code expired before anyone approved it. Run the command again.", "not_found")
