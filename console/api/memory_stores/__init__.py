"""Anthropic's memory stores API, under /v1/. See docs/reference/memory-stores.md."""
