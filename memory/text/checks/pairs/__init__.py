"""Finds statements that repeat or contradict each other, in English and Chinese."""
