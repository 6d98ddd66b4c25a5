"""Small helpers that every package may use: errors, limits, translatable messages, waiting and networking."""
