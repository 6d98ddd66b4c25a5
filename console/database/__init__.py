"""A Django database backend for PostgreSQL that starts the embedded server when it is needed."""
