"""Data at rest: input files, datasets, and output that is all or nothing."""
