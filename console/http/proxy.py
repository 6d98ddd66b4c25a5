"""What a reverse proxy says of a request counts only if it comes from a trusted address."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

from console.http.middleware import Handler
from memory.core.networks import is_within, parse_address

_USER = "pastview.proxy_user"


def proxy_user(request: HttpRequest) -> str:
    """The name that a trusted proxy has signed in, if any."""
    return str(request.META.get(_USER, ""))


def _is_trusted(address: str) -> bool:
    return is_within(parse_address(address), settings.TRUSTED_PROXIES)


def believe_trusted_proxies(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        meta, peer = request.META, request.META.get("REMOTE_ADDR", "")
        if settings.TRUSTED_PROXIES and _is_trusted(peer):
            meta["REMOTE_ADDR"] = _client(peer, meta.get("HTTP_X_FORWARDED_FOR", ""))
            if settings.USER_HEADER:
                # WSGI hands a header's bytes over as Latin-1.
                meta[_USER] = request.headers.get(settings.USER_HEADER, "").encode("latin-1").decode(errors="replace")
        elif meta.pop("HTTP_X_FORWARDED_PROTO", "") == "https" and settings.BEHIND_TLS:
            # Otherwise the browser would be sent to https for ever.
            return HttpResponseBadRequest(f"If {peer} is a proxy, add it to PASTVIEW_TRUSTED_PROXIES.", "text/plain")
        return get_response(request)

    return middleware


def _client(peer: str, forwarded_for: str) -> str:
    """The last address that is no trusted proxy's. Those before it are the client's own word."""
    for hop in reversed(forwarded_for.split(",")):
        if not _is_trusted(peer) or parse_address(hop) is None:
            break
        peer = str(parse_address(hop))
    return peer
