"""Console pages for branches, proposals and tasks."""
