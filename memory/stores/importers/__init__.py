"""Filling a new store's ledger: from its directory, from the history blocks in its files, or from git."""
