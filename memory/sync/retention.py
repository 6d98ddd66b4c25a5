"""What forgetting erases of the list of machines."""

from memory.db.retention import Columns, declare
from memory.sync.models import Machine

declare(columns=[Columns(Machine, "store", "name agent prefix read_prefixes actor")])
