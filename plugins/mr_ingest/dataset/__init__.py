"""Change a stored dataset: open it (`existing`), plan a `revision`, and `commit` that."""
