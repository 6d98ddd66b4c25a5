"""Branches, which fork from main and have no files on disk: creating, syncing, proposing and deleting them."""
