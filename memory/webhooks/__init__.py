"""Telling other systems of alerts, reviews and requested changes."""
