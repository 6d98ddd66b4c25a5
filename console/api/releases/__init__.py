"""API routes for schemas, release candidates and their rollout."""
