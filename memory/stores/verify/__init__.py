"""Checking a store for damage, and repairing it from a second copy of the text."""
