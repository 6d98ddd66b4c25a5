"""What forgetting erases of its own receipts."""

from memory.db.retention import Columns, declare
from memory.forgetting.models import ForgetReceipt

declare(columns=[Columns(ForgetReceipt, "store", "reason actor")])
