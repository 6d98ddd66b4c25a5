"""Merges texts three ways, and undoes some edits of a text while keeping the others."""
