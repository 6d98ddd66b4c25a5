"""API routes for stores, users, tokens, the audit log, webhooks, forgetting and maintenance."""
