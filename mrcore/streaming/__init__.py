"""The task code that every engine runs: blocks of lines in, blocks of lines out.

It needs only the standard library and attrs, so that it can travel to a cluster in a zip.
"""
