"""Building the search index from the ledger: passages, posting logs, and the hashes for field filters."""
