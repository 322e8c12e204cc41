"""The task code that every engine runs: blocks of lines in, blocks of lines out.

Read plan.py for what a task is told. Then follow a batch through map_task.py, selection.py and
collector.py, and its rows through shuffle.py and reduce_task.py.

It needs only the standard library and attrs, so that it can be shipped to a cluster in a zip.
"""
