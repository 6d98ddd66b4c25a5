"""The checks. Each module here is imported, and registers its checks with `register`."""
