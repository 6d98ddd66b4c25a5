"""The HTTP API, with one router for each topic. The routes parse and respond, and `memory` has the rules."""
