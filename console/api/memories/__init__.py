"""API routes for reading, editing and searching memories."""
