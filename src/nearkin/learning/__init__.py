"""Predictions from neighbours: who votes, how votes are counted, and how k is chosen and judged.

Only `estimators` imports scikit-learn. The rest is NumPy, so the command line can predict without it.
"""
