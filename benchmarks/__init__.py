"""Measurements of the real server over HTTP. docs/performance.md has the figures and the method."""
