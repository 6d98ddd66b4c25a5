"""Console pages for schemas, release candidates and their rollout."""
