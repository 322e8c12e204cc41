"""The language of conditions, `--let` and computed columns.

`parser` makes a tree of a text, and `evaluation` computes its value. `comparisons` tests a text
against a constant, for those trees and for the plain conditions of model/conditions.py.
"""
