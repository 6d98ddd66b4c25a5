"""Scoring passages by the keywords of a query."""
