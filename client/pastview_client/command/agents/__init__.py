"""Connects agent programs: installs their hooks, and records their sessions."""
