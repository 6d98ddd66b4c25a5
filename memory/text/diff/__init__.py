"""Finds the differences between two texts, and stores them as patches."""
