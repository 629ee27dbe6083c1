"""Choosing the columns that predict a target.

`search` walks among subsets of columns, and asks a scorer from `neighbors` or `merit` for their worth.
Only `estimator` imports scikit-learn.
"""
