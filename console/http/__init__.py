"""What the API and the console share for each request: middleware, error responses, logs and the health check."""
