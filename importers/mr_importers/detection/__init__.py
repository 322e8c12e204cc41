"""Telling a log's format from its first lines."""
