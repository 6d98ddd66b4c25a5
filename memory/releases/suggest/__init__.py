"""Suggests release candidates and clean-ups, based on the store's traces and records."""
