"""The program that sends one notice through Apprise. It reads JSON on standard input, and answers on standard output.

Apprise opens its own connections, and has no limit on a delivery's total time. In a process of its own, every
connection can be checked at the moment it is made, and the delivery can be cut off, with no effect on the server.
"""

import json
import logging
import re
import resource
import signal
import sys
from contextlib import suppress
from ipaddress import ip_network
from typing import Any

import requests
from apprise import NotifyFormat

from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.core.networks import Network, is_public_or_within
from memory.webhooks.failures import Failure, failure_of_error, failure_of_status, not_public
from memory.webhooks.services import SERVICES, destination_of, load_plugin

# `requests` reads the whole of an answer, however long it is.
_MOST_MEMORY_BYTES = 512 * 2**20


class _Delivery(logging.Handler):
    """One delivery, which collects its own failures, because Apprise only returns whether all went well."""

    def __init__(self, url: str, networks: list[Network], timeout_seconds: float) -> None:
        super().__init__()
        self.plugin, self.host = load_plugin(url, timeout_seconds), destination_of(url).host
        self.networks, self.timeout_seconds = networks, timeout_seconds
        self.markdown = SERVICES[url.partition("://")[0]].markdown
        self.failures: list[Failure] = []

    def check_connection(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Refuse a connection to a private address. Python calls this audit hook with the resolved address."""
        if event == "socket.connect" and not is_public_or_within(str(arguments[1][0]), self.networks):
            self.failures.append(Failure(not_public(self.host)))
            raise PermissionError

    def emit(self, record: logging.LogRecord) -> None:
        """Note the error that Apprise is handling when it logs. The record is dropped: it can have credentials."""
        if isinstance(error := sys.exception(), OSError):
            self.failures.append(failure_of_error(error, self.timeout_seconds))

    def send(self, title: str, body: str) -> Failure | None:
        """Send the notice, and return None if it arrived. It patches `requests`, so call it once in a process."""
        send_request = requests.Session.send
        reached: list[object] = []

        def send_without_redirects(session: requests.Session, request: Any, **options: Any) -> requests.Response:
            response = send_request(session, request, **options | {"allow_redirects": False})
            if failure := failure_of_status(response.status_code, response.headers.get("Retry-After")):
                self.failures.append(failure)
            return response

        requests.Session.send = send_without_redirects  # type: ignore[method-assign, assignment]
        # A plugin calls this for each recipient that it has reached.
        vars(self.plugin)["mark_delivered"] = lambda recipient, **_options: reached.append(recipient)
        logging.getLogger("apprise").addHandler(self)
        logging.getLogger("apprise").setLevel(logging.DEBUG)
        sys.addaudithook(self.check_connection)
        if self.markdown:
            body = re.sub(r"\n+ *", "\n\n", body)
        if self.plugin.notify(body=body, title=title, body_format=None if self.markdown else NotifyFormat.TEXT):
            return None
        if reached:
            return Failure(Message("Only some of the recipients got the last notice."), partial=True)
        return self.failures[0] if self.failures else Failure(Message("The service did not accept the notice."))


def main() -> None:
    notice = json.load(sys.stdin)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
    try:
        delivery = _Delivery(notice["url"], list(map(ip_network, notice["networks"])), notice["seconds"])
        # The signal ends this process, even if the server is gone.
        signal.setitimer(signal.ITIMER_REAL, notice["seconds"])
        failure = delivery.send(notice["title"], notice["body"])
        signal.setitimer(signal.ITIMER_REAL, 0)
    except InvalidInput as refusal:
        failure = Failure(refusal.detail)
    json.dump(failure and [failure.reason.template, failure.reason.values, *failure[1:]], sys.stdout)


if __name__ == "__main__":
    main()
