"""Small helpers that need no Django and that any package may use: errors, limits, messages, waiting, networking."""
