"""Three-way merges of texts, and undoing some edits while keeping the others."""
