"""Rolls back a bad fact together with everything that was derived from it, and shows the graph of derivations.

The *roots* are the revisions that the caller names. They, and the revisions derived from them, are *bad*. A memory with
a bad revision is *tainted*.
"""
