"""Finding the differences between two texts, and storing them as patches."""
