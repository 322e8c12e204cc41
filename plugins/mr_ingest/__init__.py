"""`mr import`, `prune` and `repair`: parse logs into a dataset, and keep it up as they rotate."""
