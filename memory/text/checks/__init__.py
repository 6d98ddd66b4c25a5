"""Finds what needs attention in a text. Each check returns line numbers and rule names, never the text itself."""
