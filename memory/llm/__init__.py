"""Calls the optional chat and embedding endpoints, which speak OpenAI's HTTP API."""
