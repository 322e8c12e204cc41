"""Work out which lines of some log files a dataset lacks, though logs grow, move and are packed.

`ledger` stores the `fingerprints` of the logs imported so far. `matching` finds the log that each
of a run's `files` continues, and `resuming` parses its new lines.
"""
