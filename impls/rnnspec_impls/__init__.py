"""Reference implementations of the standard: `pure`, `numpy` and `torch`, with the same functions in each.

Shapes use T steps, N rows in a batch, D inputs, H hidden units and O outputs. Every function takes nested lists or
its own package's arrays, leaves them unchanged, and raises `ValueError` if one is mismatched, ragged or empty.
"""
