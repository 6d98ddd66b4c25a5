"""Database helpers that depend on no model: raw SQL, bulk writes, advisory locks, paging and the retention registry."""
