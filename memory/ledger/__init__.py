"""The ledger: stores, branches, batches and revisions in PostgreSQL, with the code that reads and commits them."""
