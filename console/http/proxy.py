"""Reads a reverse proxy's headers, but only if the request comes from a trusted address."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

from console.http.middleware import Handler
from memory.core.networks import is_within, parse_address

_PEER = "pastview.peer"
_USER = "pastview.proxy_user"


def proxy_user(request: HttpRequest) -> str:
    """Return the name of the user whom a trusted proxy has signed in, or an empty string."""
    return str(request.META.get(_USER, ""))


def _is_trusted(address: str) -> bool:
    return is_within(parse_address(address), settings.TRUSTED_PROXIES)


def read_proxy_headers(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        # A postponed request passes here twice, and by the second time REMOTE_ADDR is the client's address.
        peer = meta.setdefault(_PEER, meta.get("REMOTE_ADDR", ""))
        if settings.TRUSTED_PROXIES and _is_trusted(peer):
            meta["REMOTE_ADDR"] = _client_address(peer, meta.get("HTTP_X_FORWARDED_FOR", ""))
            if settings.USER_HEADER:
                # WSGI hands a header's bytes over as Latin-1.
                meta[_USER] = request.headers.get(settings.USER_HEADER, "").encode("latin-1").decode(errors="replace")
        elif meta.pop("HTTP_X_FORWARDED_PROTO", "") == "https" and settings.BEHIND_TLS:
            # Otherwise the browser would be redirected to https endlessly.
            return HttpResponseBadRequest(f"If {peer} is a proxy, add it to PASTVIEW_TRUSTED_PROXIES.", "text/plain")
        return get_response(request)

    return middleware


def _client_address(peer: str, forwarded_for: str) -> str:
    """Return the last address that is not a trusted proxy. The client could have forged the addresses before it."""
    for hop in reversed(forwarded_for.split(",")):
        if not _is_trusted(peer) or parse_address(hop) is None:
            break
        peer = str(parse_address(hop))
    return peer
