"""Keeps a folder in step with a store. docs/development/storage.md describes the protocol."""
