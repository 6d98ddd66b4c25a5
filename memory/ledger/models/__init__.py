"""The ledger's tables. docs/development/storage.md explains how they fit together."""

# ruff: noqa: F403
from memory.ledger.models.alerts import *
from memory.ledger.models.files import *
from memory.ledger.models.revisions import *
from memory.ledger.models.schemas import *
from memory.ledger.models.stores import *
