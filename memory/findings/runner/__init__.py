"""Following the ledger, calling the checks, and opening, moving and closing their findings."""
