"""The index in which the check for duplicates and contradictions looks up similar statements."""
