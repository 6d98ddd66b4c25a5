"""Console pages for reading, editing and searching memories."""
