"""Reading the ledger at a version. Nothing here takes a lock or writes."""
