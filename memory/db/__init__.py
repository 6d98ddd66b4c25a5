"""PostgreSQL helpers that know no table: prepared statements, snapshots, advisory locks and pagination."""
