"""Suggesting release candidates and clean-ups from what the traces and records show."""
