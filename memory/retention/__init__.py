"""Retention policies: the saved rules by which a job prunes history, and expires tasks and their evidence."""
