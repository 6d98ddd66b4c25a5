"""Provenance as a graph, and pulling out a bad fact with all that grew from it."""
