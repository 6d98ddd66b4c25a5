"""Records, schemas, traces and transforms, as plain data and pure functions."""
