"""Erasing memories, or one phrase, from all history. For privacy requests and leaked secrets."""
