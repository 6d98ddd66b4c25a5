"""Erases whole memories, or one phrase, from all history, as for a privacy request or a leaked secret."""
