"""Measurements of the real server over HTTP. docs/benchmarks.md has the figures and the method."""
