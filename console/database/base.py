import select
import time
from typing import Any

from django.conf import settings
from django.db.backends.postgresql import base

from console.database.embedded import embedded_server
from memory.core import waiting
from memory.core.limits import LIMITS

_RECHECK_SECONDS = 5
# A machine that crashes closes no connection. Keepalives tell the other side within 30 seconds, which frees the locks.
_CLIENT_OPTIONS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_SERVER_SETTINGS = """
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 30000; SET jit = off
"""
# Some providers install extensions in their own schema. It goes last in the path, so that no table is created there.
_FIND_PGVECTOR = """
    SELECT set_config('search_path', current_setting('search_path') || ', ' || extnamespace::regnamespace, false)
    FROM pg_extension WHERE extname = 'vector' AND current_schema() IS NOT NULL AND to_regtype('vector') IS NULL
"""


class DatabaseWrapper(base.DatabaseWrapper):
    _checked_at = 0.0

    def is_usable(self) -> bool:
        """Return whether the connection works, without a test query if one passed recently.

        Data that has arrived since, such as a notice of shutdown, forces the query.
        """
        if time.monotonic() - self._checked_at < _RECHECK_SECONDS and self._has_no_input():
            return True
        self._checked_at = time.monotonic()
        return super().is_usable()

    def _has_no_input(self) -> bool:
        if self.connection.closed:
            return False
        poll = select.poll()
        poll.register(self.connection.fileno(), select.POLLIN)
        return not poll.poll(0)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        timeout = LIMITS.wait_seconds if waiting.in_request_thread() else None
        if not settings.DATABASE_URL:
            embedded_server(settings.HOME).ensure_running(timeout)
        connection = super().get_new_connection(_CLIENT_OPTIONS | conn_params if settings.DATABASE_URL else conn_params)
        connection.autocommit = True
        if settings.DATABASE_URL:
            connection.execute(f"{_SERVER_SETTINGS}; {_FIND_PGVECTOR}", prepare=False)
        if timeout:
            connection.execute("SELECT set_config('lock_timeout', %s, false)", [f"{timeout}s"], prepare=False)
        # Turn prepared statements back on for memory/db/sql.py. Django's own cursors never prepare any.
        connection.prepare_threshold, connection.prepared_max = 0, 500
        return connection
