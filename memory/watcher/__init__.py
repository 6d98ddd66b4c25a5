"""File events in, batches out."""
