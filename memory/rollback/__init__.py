"""Rolls back a bad fact together with everything that was derived from it, and shows the graph of derivations."""
