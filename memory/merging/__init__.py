"""Writes whose base is no longer the head: merging them, and the proposals that wait for a person."""
