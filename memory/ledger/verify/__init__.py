"""Checking a store for damage, and mending what can be mended from a second copy."""
