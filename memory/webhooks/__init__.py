"""Sends events to other systems, and notices of findings and digests to people."""
