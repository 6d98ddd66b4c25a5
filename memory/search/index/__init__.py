"""Building the search index from the ledger: passages, keyword postings and field keys."""
