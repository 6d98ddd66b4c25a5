"""A task's live and private writes, and merging the private ones."""
