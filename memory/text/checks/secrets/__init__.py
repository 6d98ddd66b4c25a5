"""Finding keys by their format and passwords by their label."""
