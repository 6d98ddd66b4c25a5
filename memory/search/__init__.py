"""Keyword and vector search, at any version."""
