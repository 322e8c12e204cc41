"""Run unchanged mrjob classes on any engine."""
