"""All SQL: one SQLite file of append-only records, under a hash chain, and the queues of pending work."""
