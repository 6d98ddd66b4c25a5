"""Releases a new schema, through candidate, replay, gate, review, shadow, canary, publishing and rollback."""
