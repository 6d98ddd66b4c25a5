"""Administering a whole store: importing, verifying, switching its mode, exporting, backing up and removing it."""
