"""Benchmarks of the real server over HTTP. README.md has the method, docs/reference/performance.md the figures."""
