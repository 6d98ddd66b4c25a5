"""Search by words and by meaning, at any version."""
