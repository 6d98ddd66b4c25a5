"""Filling a new store: from its directory, from the history blocks in its files, or from git."""
