"""What forgetting erases of webhooks. An address with the phrase is not erased, but listed for an owner to change."""

from memory.db.retention import Columns, declare
from memory.webhooks.models import Webhook

declare(columns=[Columns(Webhook, "store", "error")])
