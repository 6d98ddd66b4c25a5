"""The HTMX console: one module per screen, each thin over `memory`."""
