"""Branches: lines of batches that start from a version of the main line, and have no files."""
