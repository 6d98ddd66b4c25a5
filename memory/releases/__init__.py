"""Releasing a schema: candidate, replay, gate, review, shadow, canary, and back."""
