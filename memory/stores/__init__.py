"""Administering a store: its status, mode, upgrade, export, backup and removal."""
