"""What forgetting erases of tokens. The audit log has rules of its own, in `forgetting/audit_entries.py`."""

from django.db.models import Q

from memory.access.login_requests import remove_expired_requests
from memory.access.models import Token
from memory.db.retention import Columns, declare

# A token that still works is left for its owner to revoke, since another prefix would change what it reaches.
declare(
    columns=[Columns(Token, "store_id", "name prefix read_prefixes write_prefixes", only=~Q(revoked_at=None))],
    on_erased=lambda store: remove_expired_requests(),
)
