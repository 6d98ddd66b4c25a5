"""Replays recorded traces under the old schema and the new one, and scores the difference."""
