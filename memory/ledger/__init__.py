"""Stores, batches and revisions: the one write path and the reads."""
