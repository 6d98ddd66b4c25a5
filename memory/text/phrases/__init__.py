"""Finding a literal phrase in any encoding or escaped form, and redacting it."""
