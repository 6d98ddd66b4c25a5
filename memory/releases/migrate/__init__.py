"""Migrates records to a new schema, and back again."""
