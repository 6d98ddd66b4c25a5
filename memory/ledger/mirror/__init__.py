"""Keeping a store's directory and its ledger in step, in both directions, under the locks of the paths."""
