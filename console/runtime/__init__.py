"""The processes and threads of `pastview serve`, and stopping them cleanly."""
