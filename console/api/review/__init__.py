"""API routes for branches, proposals and tasks."""
