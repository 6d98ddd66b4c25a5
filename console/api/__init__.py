"""The HTTP API: one router per topic, each thin over `memory`."""
