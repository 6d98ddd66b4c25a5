"""Looking for the usual faults of a set-up. Nothing here migrates, or changes a store."""
