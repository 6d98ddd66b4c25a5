"""Downloads that the API and the console both offer."""
