"""Committing a batch to the database. Nothing here touches a store's files."""
