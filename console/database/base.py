from typing import Any

from django.conf import settings
from django.db.backends.postgresql import base

from console.database.embedded import embedded_server


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not settings.DATABASE_URL:
            embedded_server(settings.HOME).ensure_running()
        connection = super().get_new_connection(conn_params)
        # Django turns prepared statements off. Its own cursors make none, and memory/sql.py asks for each of its own.
        connection.prepare_threshold, connection.prepared_max = 0, 500
        return connection
