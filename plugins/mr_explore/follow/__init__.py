"""`--follow`: answer `mr show` and `mr summarize` while their input grows.

Bytes come from logs.py and rotation.py, become batches in feeds.py, and are mapped in follower.py.
"""
