"""Replaying recorded traces under the old schema and the new one, and scoring the difference."""
