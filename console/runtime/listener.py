"""The listening socket, which the supervisor opens and all web workers accept connections from."""

import ipaddress
import os
import socket

from django.conf import settings

from memory.core.errors import InvalidInput, Unavailable

BACKLOG = 2048


class Listener:
    def __init__(self, host: str, port: int) -> None:
        """Bind the port at once, so that a port in use is reported before anything else is done."""
        if not 0 <= port <= 65535:
            raise InvalidInput(f"{port} is not a port number.")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server((host, port), family=family, backlog=BACKLOG)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise Unavailable(f"Can't listen on {host} port {port}: {cause}. Choose with --host and --port.") from error
        address, port = self.socket.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback and not settings.NAMED_HOSTS:
            self.socket.close()
            raise InvalidInput(
                f"{host} can be reached from other machines. Name the hosts that they will ask for in "
                "PASTVIEW_ALLOWED_HOSTS, or set PASTVIEW_PUBLIC_URL."
            )
        if ipaddress.ip_address(address).is_unspecified:
            host = "127.0.0.1" if family == socket.AF_INET else "::1"
        self.host = f"[{host}]" if ":" in host else host
        self.url = f"http://{self.host}:{port}"
