"""The domain: everything Pastview knows about memories. It knows nothing of HTTP."""
