"""API routes for the past of a store, and undoing changes to it."""
