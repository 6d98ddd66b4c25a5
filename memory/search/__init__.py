"""Keyword and vector search at any version: `index` and `embedding` build the index, and `query` reads it."""
