"""Predictions from neighbours: who votes, how votes are counted, and how k is chosen and judged.

Only the estimators import scikit-learn. The rest does not, so the command line can predict without it.
"""
