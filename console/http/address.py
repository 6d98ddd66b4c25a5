"""The address at which other machines reach this server."""

from django.conf import settings
from django.http import HttpRequest


def server_url(request: HttpRequest) -> str:
    """Return PASTVIEW_PUBLIC_URL, or else the address that the request was sent to, with no final slash."""
    return settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"
