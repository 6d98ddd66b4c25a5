"""Serving reads from a task's view, and recording what they returned."""
