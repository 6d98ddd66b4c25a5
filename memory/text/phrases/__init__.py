"""Finds a literal phrase in any encoding or escaped form, and redacts it."""
