"""The HTMX console: one module per page, each thin over `memory`."""
