"""Change a stored dataset: open it (`existing`), and commit its next version (`revision`)."""
