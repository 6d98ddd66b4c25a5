"""Console pages that show the past of a store, or undo changes to it."""
