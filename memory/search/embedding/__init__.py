"""Turning passages into vectors with the local model or an endpoint, and indexing the vectors."""
