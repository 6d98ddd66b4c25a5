from typing import Any

from django.conf import settings
from django.db.backends.postgresql import base

from console.database.embedded import embedded_server


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not settings.DATABASE_URL:
            embedded_server(settings.HOME).ensure_running()
        return super().get_new_connection(conn_params)
