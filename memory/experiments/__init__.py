"""Records bisects and ablations. Their evals run on the caller's machine, never on the server."""
