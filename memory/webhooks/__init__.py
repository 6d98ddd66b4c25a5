"""Notifies other systems of alerts, reviews and the changes that were requested through Pastview."""
