"""Keeping a store's directory and its ledger in step: recording outside edits, and writing commits to the files."""
