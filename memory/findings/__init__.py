"""Checks the lines of memories in the background, and lists the findings with the alerts in one inbox."""
