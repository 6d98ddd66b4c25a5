"""Reading the ledger at a version: views, revisions, texts, listings and the feed. Nothing here locks or writes."""
