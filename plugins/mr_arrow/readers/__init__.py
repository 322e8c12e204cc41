"""The readers of each kind of input.

A reader yields the wanted columns of the records that it accepts, and the core's own batches of all
the others.
"""
