"""Merging: writes whose base is no longer the head, changes between branches, and proposals that wait for review."""
