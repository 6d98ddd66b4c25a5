"""The HTMX console. Its views parse and render, and `memory` has the rules."""
