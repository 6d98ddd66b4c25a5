"""Turns the passage that a search matched into readable text, under the headings above it."""
