from django.db import models

from memory.access.models import Token
from memory.ledger.models import Store


class McpSession(models.Model):
    """One MCP client's connection to a store. It holds no path and no text, only hashes keyed with its secret id."""

    digest = models.CharField(max_length=64, unique=True)  # Of the id, which only the client keeps
    token = models.ForeignKey(Token, models.CASCADE)
    store = models.ForeignKey(Store, models.CASCADE)
    # Pairs of a path's hash and what the client has read of that memory, with the most recent last
    readings = models.JSONField(default=list)
    last_used_at = models.DateTimeField()
